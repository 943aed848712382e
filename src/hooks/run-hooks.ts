import type { Assignment, SessionHooks, WatchedTool } from "../agent/runner.ts";
import { outlasts } from "../checks/waiting.ts";
import type { Preferences } from "../config/settings/table.ts";
import type { AnyUnit, UnitType } from "../core/model.ts";
import { STAGE_OF } from "../core/stages.ts";
import { Halt } from "../core/stops.ts";
import { messageOf } from "../core/text.ts";
import type { Git } from "../git/git.ts";
import type { Repository } from "../git/repository.ts";
import type { Secrets } from "../guard/secrets.ts";
import type { Store } from "../store/store.ts";
import { distrust, loadHooks } from "./config.ts";
import { Dispatcher } from "./dispatch.ts";
import { loadFollowers } from "./followers.ts";
import { isDowngraded, watchJournal } from "./journal.ts";
import { briefThrough, hooksBefore } from "./prompt-hooks.ts";

/** How long the end of a run waits for the hooks that still observe it, and how long after a stop. */
const LAST_EVENTS_MS = 60_000;
const AFTER_STOP_MS = 3000;

interface Parts {
  store: Store;
  preferences: Preferences;
  secrets: Secrets;
  repository: Repository;
  signal: AbortSignal;
}

/** The hooks of one run. Until `start`, there are none. */
export class RunHooks implements SessionHooks {
  dispatcher: Dispatcher;
  private readonly parts: Parts;
  private readonly ending = new AbortController();
  /** A message is offered again at delivery, and is rewritten only once. */
  private readonly rewritten = new Set<string>();
  private lastEvents: (() => Promise<unknown>) | undefined;

  constructor(parts: Parts) {
    this.parts = parts;
    this.dispatcher = new Dispatcher([], this.surroundings());
  }

  private surroundings() {
    const { store, secrets, repository } = this.parts;
    const warn = (text: string): void => store.note({ event: "warning", text });
    return { root: repository.cwd, secrets, signal: this.ending.signal, warn };
  }

  /** `halt` ends the run. Work beside a live run leaves the journal's events to that run. */
  async start(halt: (error: unknown) => void, { bare = false, isAside = false }): Promise<void> {
    const { store, repository, preferences } = this.parts;
    const around = { ...this.surroundings(), onDeadlock: (cause: string) => halt(new Halt("environment", cause)) };
    const hooks = loadHooks(bare ? undefined : around.root, store);
    const dispatcher = new Dispatcher(hooks, around);
    const warning = distrust(around.root, hooks);
    if (warning) around.warn(warning);
    this.dispatcher = dispatcher;
    if (isAside) return;
    dispatcher.followers = await loadFollowers(bare ? undefined : around.root, around.warn);
    if (!dispatcher.has()) return;
    const onBudget = (action: string, cause: string): void => {
      const light = preferences["dynamic_routing.tier_models.light"];
      if (action === "pause") halt(new Halt("paused", cause));
      if (action === "downgrade")
        around.warn(light ? cause : `${cause} Set dynamic_routing.tier_models.light for that.`);
    };
    const watch = { store, repository, dispatcher, ceiling: preferences.budget_ceiling, onBudget };
    this.lastEvents = watchJournal(watch, (error) => around.warn(`A hook's event was lost: ${messageOf(error)}`));
    await dispatcher.fire("SessionStart", {}, this.parts.signal);
  }

  async end(): Promise<void> {
    if (!this.lastEvents) return;
    const done = this.lastEvents().then(() => this.dispatcher.fire("SessionEnd", {}));
    const limit = this.parts.signal.aborted ? AFTER_STOP_MS : LAST_EVENTS_MS;
    if (await outlasts(done, limit))
      this.surroundings().warn("Hooks were still busy at the end of the run, and were ended.");
    this.dispatcher.followers = [];
    this.ending.abort();
    await done;
  }

  assign(given: Assignment): Assignment {
    const { preferences, store } = this.parts;
    const unit = { type: given.attempt.type, id: given.attempt.unitId };
    const hooks = hooksBefore(preferences.pre_dispatch_hooks, unit.type).filter(({ action }) => action !== "skip");
    const isSaving = isDowngraded(store, preferences.budget_ceiling, unit.id);
    const light = isSaving ? preferences["dynamic_routing.tier_models.light"] : undefined;
    const type = hooks.flatMap((hook) => (hook.action === "replace" && hook.unit_type) || []).at(-1) ?? "";
    const stage = Object.hasOwn(STAGE_OF, type) ? STAGE_OF[type as UnitType] : given.stage;
    const model = light ?? hooks.findLast((hook) => hook.model)?.model ?? given.model;
    return { ...given, stage, model, brief: async () => briefThrough(hooks, unit, await given.brief()) };
  }

  watch<Tool extends WatchedTool>(tool: Tool, { attempt, cwd }: Assignment): Tool {
    const { dispatcher, parts } = this;
    if (!dispatcher.has("PreToolUse", "PostToolUse")) return tool;
    const execute: WatchedTool["execute"] = async (toolCallId, input, ...rest) => {
      const call = { toolCallId, toolName: tool.name, input, cwd, unitType: attempt.type, unitId: attempt.unitId };
      const { veto } = await dispatcher.fire("PreToolUse", call, parts.signal);
      if (veto) throw new Error(veto);
      const after = (end: { content: unknown; isError: boolean }): Promise<unknown> =>
        dispatcher.fire("PostToolUse", { ...call, ...end }, parts.signal);
      const result = await tool.execute(toolCallId, input, ...rest).catch(async (error) => {
        await after({ content: [{ type: "text", text: messageOf(error) }], isError: true });
        throw error;
      });
      await after({ ...result, isError: result.isError ?? false });
      return result;
    };
    return { ...tool, execute };
  }

  /** Asks the PreCommit hooks about committing `tree` on the worktree's HEAD. */
  async preCommit(worktree: Git, tree: string, message: string): Promise<{ message: string } | { refusal: string }> {
    const changes = this.dispatcher.has("PreCommit") ? await worktree.changes("HEAD", tree) : [];
    if (changes.length === 0) return { message };
    const author = (await worktree.maybe(["var", "GIT_AUTHOR_IDENT"]))?.replace(/>.*/, ">") ?? "";
    const payload = { message, files: changes.map(({ path }) => path), cwd: worktree.cwd, author };
    const reply = await this.dispatcher.fire("PreCommit", payload, this.parts.signal);
    this.parts.signal.throwIfAborted();
    if (reply.veto) return { refusal: reply.veto };
    if (!reply.message?.trim() || this.rewritten.has(message.trim())) return { message };
    // The trailers are how a clone finds the unit again.
    const trailers = message.match(/^GSD-Unit: .*/gm)?.filter((trailer) => !reply.message?.includes(trailer)) ?? [];
    const own = `${reply.message.trim()}\n\n${trailers.join("\n")}`.trim();
    this.rewritten.add(own);
    return { message: `${own}\n` };
  }

  /** Runs a unit's checks between its verify hooks. A veto counts as a failed check, never as a passed one. */
  async verifying<Outcome extends object | undefined>(unit: AnyUnit, cwd: string, check: () => Promise<Outcome>) {
    const { signal } = this.parts;
    const about = { unitType: unit.type, unitId: unit.id, cwd };
    const { veto } = await this.dispatcher.fire("PreVerify", about, signal);
    signal.throwIfAborted();
    if (veto) return { kind: "flaw" as const, headline: veto, message: veto };
    const outcome = await check();
    const failures = outcome && "headline" in outcome ? [String(outcome.headline)] : [];
    await this.dispatcher.fire("PostVerify", { ...about, passed: failures.length === 0, failures }, signal);
    return outcome;
  }
}
