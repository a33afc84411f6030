import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

export function launchArguments() {
  const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find((path) => existsSync(path));
  if (!executablePath) throw new Error("there is no `chromium` on PATH; install it, or set CHROMIUM");
  return { executablePath, args: ["--disable-gpu", "--disable-quic"] };
}

/** For the browser to run: whether the page has its heading, and nothing on it is loading. */
export const isSettled = () => !!document.querySelector("h1") && !document.querySelector("[aria-busy=true]");
