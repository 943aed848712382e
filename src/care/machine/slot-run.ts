/** Any command, in a slot of the machine's queue. */
import { execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { appendFileSync, globSync, rmSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { type Claim, INNER_SLOTS, machineSlots } from "../../checks/slots.ts";
import { gsdHome, readText } from "../../config/paths.ts";
import { UNIT_MARKER } from "../../guard/environment.ts";

const OUT_OF_MEMORY = 76;
const SAMPLE_MS = 1000;
const SAMPLES = 3;
const LEDGER_DAYS = 30;

export interface Request {
  argv: string[];
  claim: Claim;
  memoryMb: number;
  /** Standard input and output belong to a protocol. */
  isAside: boolean;
  signal: AbortSignal;
  say(text: string): void;
}

export interface Outcome {
  exitCode: number;
  /** Of its largest process, where it ran long enough to be sampled. */
  peakMb?: number;
}

export type LedgerEntry = Claim & Outcome & { at: string; waitedMs: number; ranMs: number };

export function signalQuietly(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch (error) {
    // It has ended, or is another user's, as under sudo.
    if (!["ESRCH", "EPERM"].includes((error as NodeJS.ErrnoException).code ?? "")) throw error;
  }
}

/** The processes in the group of `root` or below it, each with its megabytes. */
async function treeOf(root: number): Promise<Map<number, number>> {
  const { stdout } = await promisify(execFile)("ps", ["-A", "-o", "pid=,ppid=,pgid=,rss="], { maxBuffer: 1 << 26 });
  const rows = stdout.split("\n").map((line) => line.trim().split(/\s+/).map(Number));
  const children = Map.groupBy(rows, ([, parent]) => parent);
  const tree = new Set(rows.filter(([, , group]) => group === root));
  for (const [pid] of tree) for (const child of children.get(pid) ?? []) tree.add(child);
  return new Map([...tree].map(([pid = root, , , kilobytes = 0]) => [pid, Math.round(kilobytes / 1024)]));
}

function execute({ argv, claim, memoryMb, isAside, signal, say }: Request, inner?: string): Promise<Outcome> {
  const [program = "", ...args] = argv;
  const child = spawn(program, args, {
    cwd: claim.cwd,
    env: { ...process.env, [INNER_SLOTS]: inner },
    stdio: isAside ? ["ignore", 2, 2] : "inherit",
    detached: true,
  });
  const { pid } = child;
  const { promise, resolve } = Promise.withResolvers<Outcome>();
  child.on("error", (error: NodeJS.ErrnoException) => {
    say(`${program} could not be started (${error.code}).`);
    resolve({ exitCode: error.code === "ENOENT" ? 127 : 126 });
  });
  if (!pid) return promise;
  // If this process is killed its slot is free, so the command must not go on.
  const script = `read ended || kill -KILL -${pid}`;
  const watchdog = spawn("/bin/sh", ["-c", script], { stdio: ["pipe", "ignore", "ignore"], detached: true });
  const cancel = (): void => signalQuietly(-pid, "SIGTERM");
  signal.addEventListener("abort", cancel);
  let [peakMb, over]: [number | undefined, number] = [undefined, 0];
  const sample = (tree: Map<number, number>): void => {
    const largest = Math.max(0, ...tree.values());
    peakMb = Math.max(peakMb ?? 0, largest);
    if (over < SAMPLES) over = largest > memoryMb ? over + 1 : 0;
    if (over >= SAMPLES) for (const each of [-pid, ...tree.keys()]) signalQuietly(each, "SIGKILL");
  };
  const giveUp = (error: Error): void => {
    clearInterval(sampler);
    say(`The memory limit is not being kept: ${error.message}`);
  };
  const sampler = setInterval(() => treeOf(pid).then(sample).catch(giveUp), SAMPLE_MS);
  child.on("exit", (code, killedBy) => {
    clearInterval(sampler);
    signal.removeEventListener("abort", cancel);
    if (over >= SAMPLES) say(`Ended at ${peakMb} MB, above the limit of ${memoryMb}. --memory raises it.`);
    const exitCode = over >= SAMPLES ? OUT_OF_MEMORY : (code ?? 128 + constants.signals[killedBy ?? "SIGKILL"]);
    watchdog.stdin.on("error", () => undefined).end(signal.aborted ? "" : "\n", () => resolve({ exitCode, peakMb }));
  });
  return promise;
}

const ledgerDir = (): string => join(gsdHome(), "slots");
const ledgerFiles = (): string[] =>
  globSync("ledger-*.jsonl", { cwd: ledgerDir() })
    .sort()
    .map((name) => join(ledgerDir(), name));

/** Oldest first. A line that a crash or a full disk cut short is left out. */
export const readLedger = (): LedgerEntry[] =>
  ledgerFiles()
    .flatMap((file) => readText(file)?.match(/^\{.*"ranMs":\d+\}$/gm) ?? [])
    .map((line) => JSON.parse(line));

export async function runInSlot(request: Request): Promise<Outcome> {
  // A run's checks hold a slot already, and its sandbox keeps them from the queue's folder.
  if (process.env[UNIT_MARKER]) return execute(request);
  const { claim, signal, say } = request;
  const slots = machineSlots();
  const inner = join(slots.folder, randomUUID());
  const queuedAt = Date.now();
  const notice = setTimeout(() => say("Waiting for a slot. `gsd slot status` shows the queue."), 2000);
  const job = async (): Promise<LedgerEntry> => {
    clearTimeout(notice);
    const startedAt = Date.now();
    const outcome = await execute(request, inner);
    rmSync(inner, { recursive: true, force: true });
    const at = new Date(startedAt).toISOString();
    const entry = { at, ...claim, ...outcome, waitedMs: startedAt - queuedAt, ranMs: Date.now() - startedAt };
    appendFileSync(join(ledgerDir(), `ledger-${at.slice(0, 10)}.jsonl`), `\n${JSON.stringify(entry)}`, { mode: 0o600 });
    for (const file of ledgerFiles().slice(0, -LEDGER_DAYS)) rmSync(file, { force: true });
    return entry;
  };
  return slots.hold(false, signal, job, claim).finally(() => clearTimeout(notice));
}
