/** One step: its worktree, its session and what follows from its report. Each part can be repeated after a crash. */
import { cpSync, lstatSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { bullets, prompt } from "../../agent/prompts.ts";
import { describeResult } from "../../checks/checker.ts";
import { CAPS } from "../../core/caps.ts";
import { unitKey } from "../../core/ids.ts";
import { clip, firstLine, listed } from "../../core/text.ts";
import { combine } from "../../engine/delivery/combine.ts";
import { runErrand } from "../../engine/errand.ts";
import type { Setback } from "../../engine/returns.ts";
import { notice } from "../../engine/run.ts";
import { commandProblems, refusal } from "../../engine/units/plan.ts";
import { prepare, tryPrepare } from "../../engine/workspace.ts";
import type { Worktree } from "../../git/worktree.ts";
import { isEnvFile } from "../../guard/env-files.ts";
import { handingOf, mayChange } from "../definition/model.ts";
import { definitionOf, type StepReport, type StepRun, tipRef, unitOf } from "../state.ts";
import { commitOf, flaw } from "./changes.ts";
import { contentProblems, excessIn, untouched } from "./content.ts";
import { type Files, type Given, lay, publish, RUN_DIR, readFiles } from "./files.ts";
import { type Flow, filled, redChecks } from "./flow.ts";
import { askFor, conclude } from "./progress.ts";
import { STEP_ROLE, say, stepBrief } from "./prompts.ts";
import { disprove, rewrittenTests, verifyByShell } from "./proof.ts";

const CONFLICT_RETURNS = 5;

/** What each kind of proof shows of a check. */
const SHOWN = { fails: "red", "fail-first": "proven", mutation: "proven", passes: "passed" } as const;

type Place = NonNullable<StepRun["place"]>;

/** Checks out `commit`. A run that changes nothing looks at the user's uncommitted work too, and needs no set-up to succeed. */
async function furnish(flow: Flow, worktree: Worktree, commit: string): Promise<void> {
  const { run, state } = flow;
  if (state.target) return prepare(run, worktree, commit);
  const failure = await tryPrepare(run, worktree, commit);
  if (failure) notice(run, `Going on without set-up: ${firstLine(describeResult(failure))}`);
  if (((await run.repository.resolve("HEAD")) ?? commit) !== commit) return;
  for (const path of (await run.repository.uncommitted()).keys()) {
    const [from, to] = [join(run.project.root, path), join(worktree.cwd, path)];
    const stat = lstatSync(from, { throwIfNoEntry: false });
    const isSubmodule = stat?.isDirectory() && lstatSync(to, { throwIfNoEntry: false })?.isDirectory();
    if (isSubmodule || isEnvFile(basename(path))) continue;
    rmSync(to, { force: true, recursive: true });
    if (stat?.isFile() || stat?.isSymbolicLink()) cpSync(from, to, { verbatimSymlinks: true });
  }
}

async function enter(flow: Flow, stepId: string, worktree: Worktree): Promise<Place> {
  const { store } = flow.crew;
  const { place, moving } = flow.step(stepId);
  const unit = unitOf(flow, { id: stepId });
  if (!place || !worktree.exists) {
    // The worktree was deleted, and with it all that the session remembers doing.
    if (place) store.attempts.close(unit, "withdrawn");
    const base = flow.state.tip;
    await furnish(flow, worktree, base);
    const given = lay(join(worktree.cwd, RUN_DIR), readFiles(flow.folder));
    const fresh = { worktree: worktree.name, base, given };
    flow.patchStep(stepId, { event: "step-placed" }, { place: fresh, moving: undefined });
    return fresh;
  }
  await worktree.repair();
  if (!moving) return place;
  for (const commit of [moving, place.base]) await worktree.run(["reset", "-q", "--hard", commit]);
  const files = (await worktree.pick(moving)).join(", ");
  await worktree.rebase(place.base);
  store.db.change({ event: "step-moved" }, () => {
    const attempt = store.attempts.current(unit);
    if (attempt && files) store.attempts.post(attempt, prompt("conflicts", { files }));
    flow.patchStep(stepId, { event: "step-placed" }, { moving: undefined });
  });
  return place;
}

/** Takes in a step whose checks have passed on `commit`. */
async function accept(flow: Flow, step: StepRun, commit: string, files: Files, given: Given): Promise<void> {
  const { run, state, folder } = flow;
  await publish(folder, files, given, run.secrets);
  // After a gate, a step may take back what it was going to hand on.
  const { file } = handingOf(state.workflow);
  if (given[file] && !files.has(file)) rmSync(join(folder, file), { force: true });
  const rewrote = step.rewrote?.length ? step.rewrote : await rewrittenTests(flow, step, commit);
  const proof = SHOWN[definitionOf(state, step).proof ?? "passes"];
  const landed = commit !== state.tip && { proof, check: step.report?.check };
  if (landed) await run.repository.setRef(tipRef(flow.id), commit);
  const after = (other: StepRun): StepRun => {
    if (other.id === step.id) return { ...other, place: undefined, rewrote, landed: landed || other.landed };
    const turnsGreen = landed && proof !== "red" && other.landed?.proof === "red";
    return turnsGreen ? { ...other, landed: { ...other.landed, proof: "proven" } } : other;
  };
  run.store.db.change({ event: "step-checked" }, () => {
    flow.patch({ event: "step-landed" }, { tip: commit, steps: flow.state.steps.map(after) });
    conclude(flow, step.id);
  });
}

/** Accepts the step, or says why not. */
async function examine(flow: Flow, stepId: string, worktree: Worktree, place: Place): Promise<Setback | undefined> {
  const { base, given } = place;
  const { run, state } = flow;
  const { repository, store } = run;
  const step = flow.step(stepId);
  const definition = definitionOf(state, step);
  const excess = excessIn(worktree.cwd);
  const files = excess.length > 0 ? new Map() : readFiles(join(worktree.cwd, RUN_DIR));
  const problems = excess.length > 0 ? excess : contentProblems(state, step, files, worktree.cwd);
  if (problems.length > 0)
    return flaw(problems.join("; "), say("files-wrong", { problems: bullets(problems.slice(0, 30)) }));
  const mayDoubt = !store.attempts.current(unitOf(flow, step))?.returns.doubt;
  const stale = mayDoubt && state.workflow.keep && listed(untouched(state, step, files, given));
  if (stale) return { kind: "doubt", headline: `it left ${stale} as it was`, message: say("stale", { files: stale }) };
  const own = mayChange(definition) ? await commitOf(flow, step, worktree, base) : base;
  if (typeof own !== "string") return own;
  const isChanged = own !== base;
  const isDue = redChecks(state, step).length > 0 && mayChange(definition);
  if (!isChanged && !step.landed && ((definition.proof && !definition.optional) || isDue)) {
    return flaw("it changed nothing", say("unchanged"));
  }
  if (isChanged && definition.proof && !step.report?.check) return flaw("it gave no check", say("no-check"));
  if (isChanged && definition.proof === "mutation" && !step.report?.mutation)
    return flaw("it gave no mutation", say("no-mutation"));

  const { tip } = flow.state;
  const combined = isChanged && tip !== base ? await combine(run, tip, own) : undefined;
  const moveOnto = (setback: Setback): Setback => {
    if (combined) flow.patchStep(stepId, { event: "step-moving" }, { moving: own, place: { ...place, base: tip } });
    return setback;
  };
  if (combined && "conflicts" in combined) {
    return moveOnto({ kind: "conflict", headline: `it conflicts in ${combined.conflicts.join(", ")}`, message: "" });
  }
  const merged = combined && (await repository.commit(combined.tree, [tip], await repository.messageOf(own), true));
  const commit = merged ?? (isChanged ? own : tip);
  const setback = await run.hooks.verifying(
    unitOf(flow, step),
    worktree.cwd,
    async () =>
      (isChanged ? await disprove(flow, step, commit, mayDoubt) : undefined) ??
      (await verifyByShell(flow, step, files, (clean) => furnish(flow, clean, commit))),
  );
  if (setback) return moveOnto(setback);
  await accept(flow, step, commit, files, given);
  return undefined;
}

function failAttempt(flow: Flow, stepId: string, reason: string): void {
  const { attempts } = flow.crew.store;
  const step = flow.step(stepId);
  const unit = unitOf(flow, step);
  attempts.close(unit, "failed", reason);
  if ((attempts.failures(flow.id)[unitKey(unit)]?.count ?? 0) - (step.forgiven ?? 0) < CAPS.attempts) return;
  const text = `Blocked after ${CAPS.attempts} attempts.`;
  flow.patchStep(stepId, { event: "step-blocked", text }, { status: "blocked" });
}

function sendBack(flow: Flow, stepId: string, { kind, headline, message }: Setback): void {
  const { store, preferences } = flow.crew;
  const attempt = store.attempts.current(unitOf(flow, { id: stepId }));
  const flaws = preferences.verification_auto_fix ? preferences.verification_max_retries : 0;
  const cap = { flaw: flaws, "cannot-run": flaws, doubt: 1, conflict: CONFLICT_RETURNS }[kind];
  const text = `Sent back: ${clip(firstLine(headline), 300)}`;
  if (!attempt || (attempt.returns[kind] ?? 0) >= cap) failAttempt(flow, stepId, headline);
  else
    store.db.change({ event: "step-returned", unitId: attempt.unitId, text }, () =>
      store.attempts.post(attempt, message, kind),
    );
}

type Submission = StepReport & { status: string; question?: string; options?: string[] };

function finish(flow: Flow, stepId: string, given: Submission): string | undefined {
  const { status, question, options = [], ...report } = given;
  const problems = commandProblems([["check", report.check]]);
  if (problems.length > 0) return refusal(problems);
  flow.crew.store.db.change({ event: "step-reported" }, () => {
    flow.patchStep(stepId, { event: "report" }, { report: { ...flow.step(stepId).report, ...report } });
    if (status !== "done") askFor(flow, stepId, question || report.summary, options, false);
  });
  return undefined;
}

/** Runs the step's session once, and acts on how it ended. The caller repeats that while the step is active. */
export function advance(flow: Flow, stepId: string): Promise<void> {
  const taken = new Set([...flow.claimed, ...flow.state.steps.map(({ place }) => place?.worktree)]);
  let name = flow.step(stepId).place?.worktree;
  for (let number = 1; !name; number++) if (!taken.has(`${flow.id}-${number}`)) name = `${flow.id}-${number}`;
  flow.claimed.add(name);
  const job = async (worktree: Worktree): Promise<void> => {
    const place = await enter(flow, stepId, worktree);
    const { state } = flow;
    const step = flow.step(stepId);
    const definition = definitionOf(state, step);
    const end = await runErrand(flow.crew, {
      unit: unitOf(flow, step),
      title: [definition.name, step.item?.[0]].filter(Boolean).join(": "),
      role: STEP_ROLE,
      stage: definition.stage ?? (mayChange(definition) ? "execution" : "research"),
      model: filled(state, step, definition.model) || undefined,
      cwd: worktree.cwd,
      brief: (failure) => stepBrief(state, step, worktree, failure),
      endings: { finish_task: async (given) => finish(flow, stepId, given) },
    });
    if (end.kind === "failed") return failAttempt(flow, stepId, end.reason);
    const isAnswered = flow.crew.store.attempts.current(unitOf(flow, step))?.inbox;
    if (end.kind === "yielded" || flow.step(stepId).status !== "active" || isAnswered) return;
    const setback = await flow.alone(() => examine(flow, stepId, worktree, place));
    if (setback) sendBack(flow, stepId, setback);
  };
  return flow.run.pool.lease({ worktree: name }, job).finally(() => flow.claimed.delete(name));
}
