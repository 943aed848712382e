/** Commands that run beside the conversation. They share the session's shell, and so its sandbox and its end. */
import Type, { type Static } from "typebox";
import { prompt as shared } from "../agent/prompts.ts";
import { promptsOf } from "../agent/templates.ts";
import { choiceOf, type Host, kitTool, type OpenKit, type Reply } from "../agent/toolbox.ts";
import type { Running } from "../checks/shell.ts";
import { inTime, within } from "../checks/waiting.ts";
import { clip, duration, oneLine, printable } from "../core/text.ts";
import { violationOf } from "../guard/command-policy.ts";

const MOST_JOBS = 16;
const READY_SECONDS = 60;
const WAIT_SECONDS = 600;
const POLL_MS = 100;
const GRACE_MS = 2000;
const TAIL_LINES = 40;
const TAIL_BYTES = 1 << 16;
const PATTERN_MS = 1000;

const prompt = promptsOf<{
  tool: never;
  "no-command": never;
  "no-jobs": never;
  "too-many": "most";
  "port-taken": "port";
  unknown: "id";
  "not-ready": "seconds" | "report";
  ready: "report";
}>("tools/jobs");

const schema = Type.Object({
  action: choiceOf(["start", "wait", "tail", "cancel", "list"] as const),
  command: Type.Optional(Type.String()),
  id: Type.Optional(Type.Integer()),
  port: Type.Optional(Type.Integer({ minimum: 1, maximum: 65_535 })),
  pattern: Type.Optional(Type.String()),
  timeout: Type.Optional(Type.Number({ exclusiveMinimum: 0 })),
  lines: Type.Optional(Type.Integer({ minimum: 1 })),
});
type Args = Static<typeof schema>;

interface Job {
  id: number;
  command: string;
  running: Running;
  /** A command that is killed cannot report its end, so this ends the wait for it. */
  release: AbortController;
  startedAt: number;
  /** How it ended, once it has. */
  end?: string;
  /** A call is about to report on it, so its end needs no notice. */
  isWatched: boolean;
}

const describe = ({ id, command, end, startedAt }: Job): string =>
  `Job ${id} (${clip(oneLine(command), 80)}): ${end ?? `running for ${duration(Date.now() - startedAt)}`}`;

class Jobs {
  readonly all: Job[] = [];
  private readonly host: Host;

  constructor(host: Host) {
    this.host = host;
  }

  get live(): Job[] {
    return this.all.filter(({ end }) => !end);
  }

  async report(job: Job, lines = TAIL_LINES): Promise<string> {
    const output = await this.host.commands.tidy(job.running.read(TAIL_BYTES).output, this.host.cwd);
    const last = output.trimEnd().split("\n").slice(-lines);
    return [describe(job), ...last.map((line) => clip(line, 400))].join("\n").trim();
  }

  /** Asked inside the sandbox, which may have a network of its own. */
  private async isListening(port: number, signal: AbortSignal): Promise<boolean> {
    const probe = `(: </dev/tcp/127.0.0.1/${port}) || (: </dev/tcp/::1/${port})`;
    return (await this.host.shell.run(probe, GRACE_MS, signal)).code === 0;
  }

  async start(args: Args, signal: AbortSignal): Promise<Reply> {
    const { command, port, pattern } = args;
    const { cwd, project, shell } = this.host;
    if (!command?.trim()) throw new Error(prompt("no-command"));
    const violation = violationOf(command, cwd, [project.root]);
    if (violation) throw new Error(shared(`command-${violation}`));
    if (this.live.length >= MOST_JOBS) throw new Error(prompt("too-many", { most: MOST_JOBS }));
    // A bad pattern is refused before anything starts.
    if (pattern) new RegExp(pattern);
    if (port && (await this.isListening(port, signal))) throw new Error(prompt("port-taken", { port }));
    const release = new AbortController();
    const running = await shell.start(command, AbortSignal.any([release.signal, this.host.signal]));
    const job: Job = { id: this.all.length + 1, command, running, release, startedAt: Date.now(), isWatched: false };
    this.all.push(job);
    void running.ended.then(async ({ code, ended }) => {
      job.end ??= ended === "exited" ? `exited with code ${code}` : ended;
      if (!job.isWatched && ended !== "aborted") this.host.notify(await this.report(job, 15));
    });
    return port || pattern ? this.wait(job, args, signal) : describe(job);
  }

  private async isReady({ running }: Job, { port, pattern }: Args, signal: AbortSignal): Promise<boolean> {
    const text = pattern ? printable(running.read().output) : "";
    if (pattern && !inTime(PATTERN_MS, () => new RegExp(pattern, "im").test(text))) return false;
    return Boolean(port || pattern) && (!port || (await this.isListening(port, signal)));
  }

  /** Until it is ready if `args` say what that means, and else until it ends. */
  async wait(job: Job, args: Args, signal: AbortSignal): Promise<Reply> {
    const awaitsReady = Boolean(args.port || args.pattern);
    const seconds = args.timeout ?? (awaitsReady ? READY_SECONDS : WAIT_SECONDS);
    const deadline = performance.now() + seconds * 1000;
    job.isWatched = true;
    try {
      for (;;) {
        const isOver = job.end !== undefined || performance.now() > deadline;
        const isReady = await this.isReady(job, args, signal);
        if (isReady || isOver) {
          const report = await this.report(job, args.lines);
          if (isReady) return prompt("ready", { report });
          if (!job.end) return { text: prompt("not-ready", { seconds, report }), isError: true };
          return { text: report, isError: awaitsReady || (await job.running.ended).code !== 0 };
        }
        await within(POLL_MS, signal, job.running.ended);
      }
    } finally {
      job.isWatched = false;
    }
  }

  async cancel(job: Job): Promise<string> {
    job.isWatched = true;
    job.end ??= "cancelled";
    job.running.kill("TERM");
    await within(GRACE_MS, undefined, job.running.ended);
    job.running.kill("KILL");
    job.release.abort();
    return this.report(job, 5);
  }

  async run(args: Args, signal: AbortSignal): Promise<Reply> {
    if (args.action === "start") return this.start(args, signal);
    if (args.action === "list") return this.all.map(describe).join("\n") || prompt("no-jobs");
    const job = args.id === undefined ? this.all.at(-1) : this.all.find(({ id }) => id === args.id);
    if (!job) throw new Error(prompt("unknown", { id: args.id }));
    if (args.action === "wait") return this.wait(job, args, signal);
    return args.action === "cancel" ? this.cancel(job) : this.report(job, args.lines);
  }
}

export async function open(host: Host): Promise<OpenKit> {
  const jobs = new Jobs(host);
  return {
    tools: [kitTool({ name: "job", description: prompt("tool"), schema, run: jobs.run.bind(jobs) })],
    running: () =>
      jobs.live.map((job) => ({ label: describe(job), output: () => jobs.report(job), stop: () => jobs.cancel(job) })),
    close: () => Promise.all(jobs.live.map((job) => jobs.cancel(job))),
  };
}
