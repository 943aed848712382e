/** A subagent's session is an attempt like any unit's, so it has the same guards, limits, transcript and costs. */
import { randomUUID } from "node:crypto";
import { copyFileSync, existsSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import { serializeConversation } from "@earendil-works/pi-coding-agent";
import type { PiRunner } from "../../agent/pi-runner.ts";
import type { Role } from "../../agent/roles.ts";
import type { Host } from "../../agent/toolbox.ts";
import { gsdHome } from "../../config/paths.ts";
import { describeSpend, type Spend } from "../../core/budget.ts";
import { headOf, unitKey } from "../../core/ids.ts";
import type { AnyUnit } from "../../core/model.ts";
import { UserError } from "../../core/stops.ts";
import { clip, dollars, firstLine, listed, messageOf, slug } from "../../core/text.ts";
import { findProject } from "../../git/project.ts";
import { isWithin, locate, realLocation } from "../../guard/paths.ts";
import { transcriptFile } from "../../store/transcripts.ts";
import { Copy } from "./copy.ts";
import { type Agent, SUBAGENT } from "./definitions.ts";
import { prompt } from "./prompts.ts";

const KEPT_RUNS = 200;
const FORK_CHARS = 60_000;

export interface Order {
  agent: string;
  task: string;
  model?: string;
  cwd?: string;
  context?: "fresh" | "fork";
  isolated?: boolean;
  agentScope?: string;
}

/** Stored, so that a run can be resumed after a crash. */
export interface Run extends Order {
  id: string;
  /** One for each time that it was started or resumed. */
  attempts: number[];
  status: "unfinished" | "done" | "failed";
  text: string;
}

const roleOf = ({ name, system, access, only }: Agent): Role => ({
  name: `${SUBAGENT}${slug(name)}-${access}`,
  access,
  only,
  system: (instructions) => prompt("system", { own: system, instructions, mayWrite: access === "write" }),
  endings: {},
});

function canCall({ models }: PiRunner, model: string): boolean {
  try {
    return models.routesFor("subagent", model).length > 0;
  } catch (error) {
    if (error instanceof UserError) return false;
    throw error;
  }
}

/** The subagent runs of one unit, or of a project's chats. */
export class Runs {
  private readonly host: Host;
  private readonly key: string;

  constructor(host: Host) {
    this.host = host;
    this.key = `subagents of ${unitKey(host.unit)}`;
  }

  all(): Run[] {
    return this.host.store.fact<Run[]>(this.key) ?? [];
  }

  private save(run: Run): Run {
    this.host.store.setFact(this.key, [...this.all().filter(({ id }) => id !== run.id), run].slice(-KEPT_RUNS));
    return run;
  }

  private unitOf({ id }: Run): AnyUnit {
    return { type: "subagent", id: `${headOf(this.host.unit.id)}/${id}` };
  }

  /** Closes the attempts that a crash left open. */
  tidy(): void {
    for (const run of this.all()) this.host.store.attempts.close(this.unitOf(run), "withdrawn");
  }

  spend(attemptIds: number[]): Spend {
    const attempts = attemptIds.map((id) => this.host.store.attempts.get(id));
    const fields = ["input", "output", "cacheRead", "cacheWrite", "cost", "charge"] as const;
    const sums = fields.map((field) => [field, attempts.reduce((sum, attempt) => sum + attempt[field], 0)]);
    return Object.fromEntries(sums);
  }

  /** Together, a unit's subagents may cost as much as one attempt. In the chat the user is there to decide. */
  private isSpent(): boolean {
    const { role, preferences } = this.host;
    const { charge } = this.spend(this.all().flatMap(({ attempts }) => attempts));
    return role !== "chat" && charge >= preferences.per_unit_cost_cap_usd;
  }

  describe(run: Run, status: string = run.status): string {
    return prompt("outcome", { id: run.id, status, spend: describeSpend(this.spend(run.attempts)), text: run.text });
  }

  folderOf({ cwd = "." }: Order): string {
    const folder = locate(cwd, this.host.cwd);
    const isFolder = statSync(folder, { throwIfNoEntry: false })?.isDirectory();
    const isOwn = /(^|\/)\.(git|gsd)(\/|$)/i.test(relative(this.host.cwd, folder));
    if (isFolder && isWithin(this.host.cwd, folder) && !isOwn) return folder;
    throw new Error(prompt("bad-folder", { cwd }));
  }

  create(order: Order): Run {
    const id = `${slug(order.agent)}-${randomUUID().slice(0, 6)}`;
    return this.save({ ...order, id, attempts: [], status: "unfinished", text: "" });
  }

  /** Starts or continues a run. Whatever goes wrong is in its text. */
  async carryOut(run: Run, agent: Agent, signal: AbortSignal, followUp?: string): Promise<Run> {
    const notes: string[] = [];
    let copy: Copy | undefined;
    Object.assign(run, { status: "unfinished", text: "" });
    try {
      signal.throwIfAborted();
      let cwd = this.folderOf(run);
      if (run.isolated) {
        const root = findProject(cwd)?.root;
        if (!root) throw new Error(prompt("no-repository"));
        const name = `${slug(root.slice(-30))}-${run.id}`;
        copy = new Copy(root, realLocation(join(gsdHome(), "worktrees", "subagents", name)));
        await copy.make();
        cwd = join(copy.folder, relative(root, cwd));
      }
      await this.converse(run, agent, cwd, signal, followUp, notes);
      if (copy) notes.push(await this.handBack(run, copy, agent));
    } catch (error) {
      run.status = signal.aborted ? "unfinished" : "failed";
      notes.push(signal.aborted ? prompt("stopped") : messageOf(error));
      if (copy) notes.push(prompt("kept", { folder: copy.folder }));
    }
    this.host.store.attempts.close(this.unitOf(run), "withdrawn");
    return this.save(Object.assign(run, { text: [run.text, ...notes].filter(Boolean).join("\n\n") }));
  }

  private async handBack(run: Run, copy: Copy, { access }: Agent): Promise<string> {
    if (access !== "write") {
      copy.remove();
      return "";
    }
    const { files, conflict } = await copy.handBack();
    if (!conflict) return prompt("applied", { files: listed(files, 30) });
    run.status = "failed";
    const patch = this.host.commands.log(await this.host.secrets.redact(await copy.patch()));
    return prompt("conflict", { conflict, patch, folder: copy.folder });
  }

  private async converse(
    run: Run,
    agent: Agent,
    cwd: string,
    signal: AbortSignal,
    followUp: string | undefined,
    notes: string[],
  ): Promise<void> {
    const { host } = this;
    const { store, project, preferences } = host;
    const spent = new Error(prompt("spent", { cap: dollars(preferences.per_unit_cost_cap_usd) }));
    if (this.isSpent()) throw spent;
    const runner = (await host.runner()).until(signal);
    const named = run.model ?? agent.model;
    const inherited = host.role === "chat" && !preferences["models.subagent"] ? host.model() : undefined;
    const model = [named, inherited].find((name) => name && canCall(runner, name));
    if (named && model !== named) notes.push(prompt("other-model", { model: named }));

    const unit = this.unitOf(run);
    const earlier = run.attempts
      .map((id) => transcriptFile(project.stateDir, { id, unitId: unit.id }))
      .findLast(existsSync);
    store.attempts.close(unit, "withdrawn");
    const attempt = store.attempts.resume(unit, `${agent.name}: ${clip(firstLine(followUp ?? run.task), 80)}`);
    if (earlier) copyFileSync(earlier, transcriptFile(project.stateDir, attempt));
    if (earlier || followUp) store.attempts.post(attempt, followUp ?? prompt("go-on"));
    run.attempts.push(attempt.id);
    this.save(run);
    const conversation =
      run.context === "fork" && serializeConversation(host.messages()).slice(-FORK_CHARS).toWellFormed();
    const end = await runner.run({
      attempt,
      role: roleOf(agent),
      stage: "subagent",
      model,
      cwd,
      isRetry: false,
      brief: async () => prompt("brief", { unit: unitKey(unit), task: run.task, conversation }),
      endings: {},
      shouldYield: () => host.shouldYield() || this.isSpent(),
    });
    if (end.kind === "yielded") throw this.isSpent() ? spent : new Error(prompt("stopped"));
    store.attempts.close(unit, end.kind, end.kind === "failed" ? end.reason : "");
    if (end.kind === "failed") throw new Error(end.reason);
    Object.assign(run, { status: "done", text: end.text });
  }
}
