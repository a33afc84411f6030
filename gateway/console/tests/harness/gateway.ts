import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

export interface Gateway {
  url: string;
  token: string;
  mysqlPort: string;
  /** The one-time link that the first start printed. */
  firstLink: string;
}

const PORTS = ["mysql", "redis", "memcached", "http"];
/** With more threads, a small log query may read everything before it meets a limit. */
const LOGSTORES = "[logstores]\nthreads = 1\n";
const CONFIG = PORTS.map((port) => `[${port}]\nlisten = "127.0.0.1:0"\n`).join("") + LOGSTORES;

/** Starts the real binary, with a private MariaDB and the demo's data. */
export async function startGateway() {
  const folder = await mkdtemp(join(tmpdir(), "fairgate-console-"));
  const [data, config] = [join(folder, "data"), join(folder, "fairgate.toml")];
  await writeFile(config, CONFIG);
  const program = process.env.FAIRGATE_BIN ?? "../../target/debug/fairgate";
  const env = { ...process.env, FAIRGATE_BACKEND: undefined };
  const child = spawn(program, ["serve", "--demo", "--data", data, "--config", config], { env });
  const exit = once(child, "exit");

  async function stop() {
    child.kill("SIGTERM");
    await exit.catch(() => {});
    await rm(folder, { recursive: true, force: true });
  }

  let [output, log] = ["", ""];
  child.stderr.on("data", (chunk) => (log += chunk));
  try {
    const firstLink = await new Promise<string>((resolve, reject) => {
      child.stdout.on("data", (chunk) => {
        const link = /(\S+\/welcome#\S+)\n/.exec((output += chunk))?.[1];
        if (link) resolve(link);
      });
      exit.then(() => reject(new Error(`the gateway stopped:\n${log}`)), reject);
      setTimeout(() => reject(new Error(`the gateway did not start:\n${log}`)), 120_000).unref();
    });
    const read = (name: string) => readFile(join(data, name), "utf8");
    const { http, mysql } = JSON.parse(await read("endpoints.json")) as { http: string; mysql: string };
    const gateway: Gateway = {
      url: http,
      token: (await read("admin.token")).trim(),
      mysqlPort: mysql.split(":")[1]!,
      firstLink,
    };
    return { gateway, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
