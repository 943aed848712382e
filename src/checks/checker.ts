import type { KnownFailure } from "../core/model.ts";
import { digest, failureNames, isKnownFailure, passedCount } from "../core/test-output.ts";
import { clip, listed, unique } from "../core/text.ts";
import type { Access } from "../guard/sandbox.ts";
import type { Commands } from "./commands.ts";
import type { Execution } from "./shell.ts";
import { requireDiskSpace, type Slots } from "./slots.ts";

const SHOWN_AFTER_MS = 300;
const DIGEST_CHARS = 3000;

const OBSTACLES = {
  "cannot-start": "a command in it was not found or is not executable",
  "timed-out": "it ran past its time limit (verification_timeout_ms); does it wait for input, or watch for changes?",
  killed: "it was killed, perhaps for lack of memory",
  flooded: "it printed more than a gigabyte",
} as const;

export interface CheckResult {
  command: string;
  status: "passed" | "failed" | "could-not-run";
  obstacle?: keyof typeof OBSTACLES;
  /** A digest. The whole of a longer output is in `log`. */
  output: string;
  log?: string;
  failures: string[];
  /** How many tests passed, where the output says. */
  passed?: number;
  /** It failed once, and passed with nothing else running. */
  flaky?: boolean;
}

function obstacleOf({ ended, code, output }: Execution): CheckResult["obstacle"] {
  if (ended === "timed-out" || ended === "flooded") return ended;
  if (ended !== "exited" || code === 137 || code === 143) return "killed";
  const isMissing =
    code === 126 ||
    code === 127 ||
    (code !== 0 && /^\S*python[\d.]*: No module named (pytest|mypy|ruff|tox)$/m.test(output));
  return isMissing ? "cannot-start" : undefined;
}

/** Whether the check passed, or failed only as it did before the milestone began. */
export const holds = (result: CheckResult, known: KnownFailure | undefined): boolean =>
  result.status === "passed" || (result.status === "failed" && isKnownFailure(result.failures, known));

export function describeResult({ command, obstacle, output, log, failures }: CheckResult): string {
  const verdict = obstacle
    ? `could not run: ${OBSTACLES[obstacle]}`
    : `failed${failures.length > 0 ? `: ${clip(listed(unique(failures), 3), 200)}` : ""}`;
  return [`\`${command}\` ${verdict}`, output, log && `The whole output is in ${log}`].filter(Boolean).join("\n");
}

export class Checker {
  /** Told which commands have been running for a while, whenever that changes. */
  onChange?: (running: string[]) => void;
  private readonly running: string[] = [];
  private readonly commands: Commands;
  readonly slots: Slots;
  private readonly signal: AbortSignal;

  constructor(commands: Commands, slots: Slots, signal: AbortSignal) {
    this.commands = commands;
    this.slots = slots;
    this.signal = signal;
  }

  /** The same, for work that can be stopped by itself. */
  within(signal: AbortSignal): Checker {
    return Object.create(this, { signal: { value: signal } });
  }

  private shown<T>(command: string, execution: Promise<T>): Promise<T> {
    let isShown = false;
    const timer = setTimeout(() => {
      isShown = true;
      this.running.push(command);
      this.onChange?.(this.running);
    }, SHOWN_AFTER_MS);
    return execution.finally(() => {
      clearTimeout(timer);
      if (!isShown) return;
      this.running.splice(this.running.indexOf(command), 1);
      this.onChange?.(this.running);
    });
  }

  /** One run. Only a command that was killed gets a second, alone. */
  async run(cwd: string, command: string, access: Access = "work", alone = false): Promise<CheckResult> {
    requireDiskSpace(cwd);
    const job = (): Promise<Execution> => this.shown(command, this.commands.once(cwd, command, access, this.signal));
    const execution = await this.slots.hold(alone, this.signal, job, { kind: "check", cwd });
    const obstacle = obstacleOf(execution);
    if (obstacle === "killed" && !alone) return this.run(cwd, command, access, true);
    const status = obstacle ? "could-not-run" : execution.code === 0 ? "passed" : "failed";
    if (status !== "passed") requireDiskSpace(cwd);
    const { output, isCut } = execution;
    return {
      command,
      status,
      obstacle,
      output: digest(output, DIGEST_CHARS),
      log: status !== "passed" && output.length > DIGEST_CHARS ? this.commands.log(output) : undefined,
      // Names from part of an output could not rule a new failure out.
      failures: status === "passed" || isCut ? [] : failureNames(output),
      passed: isCut ? undefined : passedCount(output),
    };
  }

  /** A result to act on: a new failure is tried once more with nothing else running, for flakes and port clashes. */
  async settle(cwd: string, command: string, known?: KnownFailure, makeRoom?: () => void): Promise<CheckResult> {
    const first = await this.run(cwd, command);
    if (first.status !== "failed" || holds(first, known)) return first;
    makeRoom?.();
    const second = await this.run(cwd, command, "work", true);
    return holds(second, known) ? { ...second, flaky: true } : second;
  }
}
