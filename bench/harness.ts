import { execFileSync, spawn } from "node:child_process";
import { on, once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { serve, streamReply } from "../src/demo/chat-server.ts";
import { replyTo, specOf, type Workload } from "./workload.ts";

export const GSD = resolve("bin/gsd.js");
export const PI = resolve("node_modules/.bin/pi");

/** Projects' own commands get the host's Node, as they do for users. */
export const PATH = process.env.PATH?.split(delimiter)
  .filter((folder) => !folder.includes("node_modules"))
  .join(delimiter);

const RECORD_MEMORY = `process.on("exit", () => {
  if (!process.execArgv.includes("--test")) require("fs").appendFileSync(process.env.HOME + "/memory", process.resourceUsage().maxRSS + "\\n");
});`;

export interface Measurement {
  ms: number;
  requests: number;
  bytes: number;
  /** Of the largest process. */
  peakMegabytes: number;
}

export interface Site {
  dir: string;
  run(args: string[], node?: string): Promise<Measurement>;
  /** Milliseconds until a chat on a terminal shows its editor and its model. */
  untilPrompt(program: string): Promise<number>;
}

function put(path: string, content: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

/** Lends a throwaway repository and home, with the scripted model as the only one there is. */
export async function withSite<T>(workload: Workload, job: (site: Site) => Promise<T>): Promise<T> {
  const root = mkdtempSync(join(tmpdir(), "gsd-bench-"));
  const [dir, home] = [join(root, "repo"), join(root, "home")];
  let sizes: number[] = [];
  const endpoint = await serve(async (body, response) => {
    sizes.push(Buffer.byteLength(body));
    await sleep(workload.latencyMs);
    streamReply(response, replyTo(workload, JSON.parse(body).messages), body.length);
  });
  const local = {
    baseUrl: endpoint.baseUrl,
    api: "openai-completions",
    apiKey: "unused",
    models: [{ id: "model", contextWindow: 1_000_000 }],
  };
  for (const folder of [".gsd", ".pi"]) {
    put(join(home, folder, "agent/models.json"), JSON.stringify({ providers: { local } }));
  }
  put(join(home, ".gitconfig"), "[user]\nname = Bench\nemail = bench@example.invalid\n[gc]\nauto = 0\n");
  put(join(home, "memory.cjs"), RECORD_MEMORY);
  put(join(dir, "package.json"), JSON.stringify({ type: "module", scripts: { test: "node --test" } }));
  put(join(dir, "spec.md"), specOf(workload));
  for (let file = 0; file < (workload.files ?? 0); file++) {
    put(join(dir, `data/${file % 200}/${file}.txt`), `${file}\n`);
  }
  const env = { PATH, HOME: home, PI_OFFLINE: "1", npm_config_update_notifier: "false" };
  execFileSync("bash", ["--norc", "-c", "git init -q && git add -A && git commit -qm start"], { cwd: dir, env });

  const run = async (args: string[], node = process.execPath): Promise<Measurement> => {
    sizes = [];
    put(join(home, "memory"), "");
    const startedAt = performance.now();
    const child = spawn(node, args, {
      cwd: dir,
      env: { ...env, NODE_OPTIONS: `--require ${join(home, "memory.cjs")}` },
      stdio: "ignore",
    });
    const [code] = await once(child, "exit");
    const ms = performance.now() - startedAt;
    if (code !== 0) throw new Error(`${args.join(" ")} exited with ${code}`);
    const peakMegabytes = Math.max(...readFileSync(join(home, "memory"), "utf8").split("\n").map(Number)) / 1024;
    return { ms, requests: sizes.length, bytes: sizes.reduce((sum, size) => sum + size, 0), peakMegabytes };
  };
  const untilPrompt = async (program: string): Promise<number> => {
    const startedAt = performance.now();
    const command = `stty cols 80 rows 24; exec '${process.execPath}' '${program}'`;
    const child = spawn("script", ["-qfc", command, "/dev/null"], {
      cwd: dir,
      env: { ...env, TERM: "xterm-256color" },
    });
    let screen = "";
    for await (const [chunk] of on(child.stdout, "data", { close: ["end"] })) {
      screen += chunk;
      if (screen.includes("(auto)")) break;
    }
    const ms = performance.now() - startedAt;
    if (!screen.includes("(auto)")) throw new Error(`${program} showed no prompt:\n${screen}`);
    child.stdin.write("\x04");
    await once(child, "exit");
    return ms;
  };
  try {
    return await job({ dir, run, untilPrompt });
  } finally {
    endpoint.close();
    rmSync(root, { recursive: true, force: true });
  }
}
