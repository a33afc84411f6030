import { defineConfig } from "vite";

export default defineConfig({
  build: {
    target: "es2022",
    reportCompressedSize: false,
    rollupOptions: {
      // The libraries' "use client" is for servers that render React.
      onwarn: (warning, warn) => warning.code === "MODULE_LEVEL_DIRECTIVE" || warn(warning),
    },
  },
  server: { proxy: { "/api": process.env.FAIRGATE_URL ?? "http://127.0.0.1:8307" } },
});
