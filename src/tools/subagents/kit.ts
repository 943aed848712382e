import Type, { type Static } from "typebox";
import { type Activity, choiceOf, type Host, kitTool, type OpenKit, type Reply } from "../../agent/toolbox.ts";
import { within } from "../../checks/waiting.ts";
import { tokensOf } from "../../core/budget.ts";
import { clip, firstLine } from "../../core/text.ts";
import { type Agent, usableAgents } from "./definitions.ts";
import { prompt } from "./prompts.ts";
import { type Order, type Run, Runs } from "./runs.ts";

const MOST_RUNS = 8;
const AT_ONCE = 4;
const LISTED_RUNS = 20;

const options = { model: Type.Optional(Type.String()), cwd: Type.Optional(Type.String()) };
const orders = Type.Optional(
  Type.Array(Type.Object({ agent: Type.String(), task: Type.String(), ...options }), { maxItems: MOST_RUNS }),
);
const schema = Type.Object({
  agent: Type.Optional(Type.String()),
  task: Type.Optional(Type.String()),
  tasks: orders,
  chain: orders,
  ...options,
  context: Type.Optional(choiceOf(["fresh", "fork"] as const)),
  background: Type.Optional(Type.Boolean()),
  isolated: Type.Optional(Type.Boolean()),
  agentScope: Type.Optional(choiceOf(["user", "project", "both"] as const)),
  action: Type.Optional(choiceOf(["status", "wait", "cancel", "resume"] as const)),
  runId: Type.Optional(Type.String()),
  followUp: Type.Optional(Type.String()),
});
type Args = Static<typeof schema>;

/** The runs that one call started. */
interface Batch {
  runs: Run[];
  abort: AbortController;
  ended: Promise<void>;
  /** A call is waiting for it, so its end needs no notice. */
  isWatched: boolean;
}

class Subagents {
  readonly live = new Set<Batch>();
  readonly runs: Runs;
  private readonly host: Host;

  constructor(host: Host) {
    this.host = host;
    this.runs = new Runs(host);
  }

  private agentFor({ agent: name, agentScope }: Order): Agent {
    const usable = usableAgents(this.host, this.host.unit.type, agentScope);
    const agent = usable.find((each) => each.name === name);
    if (!agent) throw new Error(prompt("unknown", { name, names: usable.map((each) => each.name).join(", ") }));
    return agent;
  }

  private outcomeOf(runs: Run[]): string {
    return runs.map((run) => this.runs.describe(run)).join("\n\n");
  }

  /** Everything is checked before anything is stored or paid for. */
  private async start(given: (Order | Run)[], args: Args, signal: AbortSignal): Promise<Reply> {
    const { chain, background, followUp } = args;
    const underWay = [...this.live].flatMap(({ runs }) => runs).length;
    if (underWay + given.length > MOST_RUNS) throw new Error(prompt("too-many", { most: MOST_RUNS }));
    const agents = given.map((order) => this.agentFor(order));
    for (const order of given) this.runs.folderOf(order);
    const runs = given.map((order) => ("id" in order ? order : this.runs.create(order)));
    const paidBefore = runs.flatMap(({ attempts }) => attempts);
    const abort = new AbortController();
    const queue = runs.entries();
    const isChain = Boolean(chain?.length);
    const work = async (): Promise<void> => {
      for (const [at, run] of queue) {
        const before = runs[at - 1];
        if (isChain && before && before.status !== "done") return;
        if (isChain) run.task = run.task.replaceAll("{previous}", () => before?.text ?? "");
        await this.runs.carryOut(run, agents[at] as Agent, abort.signal, followUp || undefined);
      }
    };
    const ended = Promise.allSettled(Array.from({ length: isChain ? 1 : AT_ONCE }, work)).then(() => {
      this.live.delete(batch);
      if (!batch.isWatched) this.host.notify(this.outcomeOf(runs));
    });
    const batch: Batch = { runs, abort, ended, isWatched: !background };
    this.live.add(batch);
    if (background) return prompt("started", { id: runs.map(({ id }) => id).join(", ") });
    return this.attend(batch, paidBefore, signal);
  }

  /** A call in the foreground ends its runs when it is aborted, and reports what they cost. */
  private async attend({ runs, abort, ended }: Batch, paidBefore: number[], signal: AbortSignal): Promise<Reply> {
    const stop = (): void => abort.abort();
    signal.addEventListener("abort", stop);
    if (signal.aborted) stop();
    await ended;
    signal.removeEventListener("abort", stop);
    const spend = this.runs.spend(runs.flatMap(({ attempts }) => attempts).filter((id) => !paidBefore.includes(id)));
    const { charge: _, cost: total, ...tokens } = spend;
    const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total };
    return {
      text: this.outcomeOf(runs),
      isError: !runs.some(({ status }) => status === "done"),
      usage: { ...tokens, totalTokens: tokensOf(spend), cost },
    };
  }

  async cancel(batch: Batch): Promise<void> {
    batch.isWatched = true;
    batch.abort.abort();
    await batch.ended;
  }

  private async manage(args: Args, signal: AbortSignal): Promise<Reply> {
    const { action, runId } = args;
    const batchOf = (id: string): Batch | undefined =>
      [...this.live].find(({ runs }) => runs.some((run) => run.id === id));
    const describe = (run: Run): string =>
      this.runs.describe(run, batchOf(run.id) && !run.text ? "running" : run.status);
    const all = this.runs.all();
    if (action === "status" && !runId) {
      const lines = all
        .slice(-LISTED_RUNS)
        .map((run) => `${firstLine(describe(run))} ${clip(firstLine(run.task), 80)}`);
      return lines.join("\n") || prompt("no-runs");
    }
    const run = all.find(({ id }) => id === runId);
    if (!run) throw new Error(prompt("unknown-run", { id: runId }));
    const batch = batchOf(run.id);
    if (action === "resume" && batch) throw new Error(prompt("still-running", { id: run.id }));
    if (action === "resume") return this.start([run], { ...args, chain: undefined }, signal);
    if (action === "status" || !batch) return describe(run);
    batch.isWatched = true;
    const ended = action === "cancel" ? this.cancel(batch) : batch.ended;
    await within(Number.POSITIVE_INFINITY, signal, ended).finally(() => (batch.isWatched = batch.abort.signal.aborted));
    return this.outcomeOf(batch.runs);
  }

  async run(args: Args, signal: AbortSignal): Promise<Reply> {
    const { agent, task, tasks, chain, action, model, cwd, context, isolated, agentScope } = args;
    if (action) return this.manage(args, signal);
    const forms = [agent && task ? [{ agent, task }] : [], tasks ?? [], chain ?? []].filter(({ length }) => length > 0);
    if (forms.length !== 1) throw new Error(prompt("one-form"));
    const given = forms.flat().map((order: Order) => ({
      agent: order.agent,
      task: order.task,
      model: order.model || model,
      cwd: order.cwd || cwd,
      isolated: order.isolated ?? isolated,
      context,
      agentScope,
    }));
    return this.start(given, { ...args, followUp: undefined }, signal);
  }
}

export async function open(host: Host): Promise<OpenKit> {
  const subagents = new Subagents(host);
  // Another chat may have runs under way.
  if (host.role !== "chat") subagents.runs.tidy();
  const agents = usableAgents(host, host.unit.type).map(
    ({ name, description }) => `- ${name}: ${clip(description, 300)}`,
  );
  const activityOf = (batch: Batch): Activity => ({
    label: batch.runs.map(({ id, task }) => `Subagent ${id} (${clip(firstLine(task), 60)})`).join(", "),
    stop: () => subagents.cancel(batch),
  });
  return {
    guide: prompt("guide", { agents: agents.join("\n") }),
    tools: [kitTool({ name: "subagent", description: prompt("tool"), schema, run: subagents.run.bind(subagents) })],
    running: () => [...subagents.live].map(activityOf),
    close: () => Promise.all([...subagents.live].map((batch) => subagents.cancel(batch))),
  };
}
