import { execFileSync, spawn } from "node:child_process";
import { on, once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { serve, streamReply } from "../src/demo/chat-server.ts";
import { Bill } from "./bill.ts";
import { replyTo, specOf, suiteOf, type Workload } from "./workload.ts";

export const GSD = resolve("bin/gsd.js");
export const PI = resolve("node_modules/.bin/pi");

/** Projects' own commands get the host's Node, as they do for users. */
export const PATH = process.env.PATH?.split(delimiter)
  .filter((folder) => !folder.includes("node_modules"))
  .join(delimiter);

/** Each process of the program leaves its use of the machine in a file. */
const RECORD_USAGE = `if (/bin.(gsd.js|pi)$/.test(process.argv[1])) process.on("exit", () =>
  require("fs").appendFileSync(process.env.HOME + "/usage", JSON.stringify(process.resourceUsage()) + "\\n"));`;

/** Of the launcher and the process that it started, together. */
function usageIn(file: string): Pick<Measurement, "peakMegabytes" | "ownCpuMs"> {
  const lines = readFileSync(file, "utf8").split("\n").filter(Boolean);
  const sum = (key: keyof NodeJS.ResourceUsage): number =>
    lines.reduce((total, line) => total + JSON.parse(line)[key], 0);
  return { peakMegabytes: sum("maxRSS") / 1024, ownCpuMs: (sum("userCPUTime") + sum("systemCPUTime")) / 1000 };
}

/** The CPU time so far of all on this machine but the benchmark and its model. */
function othersCpuMs(): number {
  const { user, system } = process.cpuUsage();
  return cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys, 0) - (user + system) / 1000;
}

export const ratio = (ours: number, theirs: number): string => `${(ours / theirs).toFixed(2)}x`;

export interface Measurement {
  ms: number;
  requests: number;
  bytes: number;
  bill: Bill;
  peakMegabytes: number;
  ownCpuMs: number;
  /** With git, the sandbox and the checks. */
  allCpuMs: number;
}

export interface Site {
  dir: string;
  env: NodeJS.ProcessEnv;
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
  let bill = new Bill();
  const endpoint = await serve(async (body, response) => {
    sizes.push(Buffer.byteLength(body));
    await sleep(workload.latencyMs);
    const request = JSON.parse(body);
    const reply = replyTo(workload, request.messages);
    streamReply(response, reply, body.length);
    bill.add(request, reply);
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
  put(join(home, "usage.cjs"), RECORD_USAGE);
  put(join(dir, "package.json"), JSON.stringify({ type: "module", scripts: { test: suiteOf(workload) } }));
  if (workload.hasFreeChecks) put(join(dir, ".gsd/PREFERENCES.md"), '---\nverification_commands: ["true"]\n---\n');
  put(join(dir, "spec.md"), specOf(workload));
  for (let file = 0; file < (workload.files ?? 0); file++) {
    put(join(dir, `data/${file % 200}/${file}.txt`), `${file}\n`);
  }
  const env = { PATH, HOME: home, PI_OFFLINE: "1", npm_config_update_notifier: "false" };
  execFileSync("bash", ["--norc", "-c", "git init -q && git add -A && git commit -qm start"], { cwd: dir, env });

  const run = async (args: string[], node = process.execPath): Promise<Measurement> => {
    sizes = [];
    bill = new Bill();
    put(join(home, "usage"), "");
    const cpuBefore = othersCpuMs();
    const startedAt = performance.now();
    const child = spawn(node, args, {
      cwd: dir,
      env: { ...env, NODE_OPTIONS: `--require ${join(home, "usage.cjs")}` },
      stdio: "ignore",
    });
    const [code] = await once(child, "exit");
    const ms = performance.now() - startedAt;
    if (code !== 0) throw new Error(`${args.join(" ")} exited with ${code}`);
    return {
      ms,
      requests: sizes.length,
      bytes: sizes.reduce((sum, size) => sum + size, 0),
      bill,
      allCpuMs: othersCpuMs() - cpuBefore,
      ...usageIn(join(home, "usage")),
    };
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
    return await job({ dir, env, run, untilPrompt });
  } finally {
    endpoint.close();
    rmSync(root, { recursive: true, force: true });
  }
}

/** The program starts once beforehand, so that Node's compile cache is as warm as a user's. */
export const measure = (workload: Workload, warmUp: string[], args: string[]): Promise<Measurement> =>
  withSite(workload, async (site) => {
    await site.run(warmUp);
    return site.run(args);
  });
