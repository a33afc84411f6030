import { defineConfig } from "vite";

export default defineConfig({
  build: {
    reportCompressedSize: false,
    // The libraries' "use client" is for servers that render React.
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
  server: { proxy: { "/api": process.env.FAIRGATE_URL ?? "http://127.0.0.1:8307" } },
});
