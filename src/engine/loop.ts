/** Asks the core what may start, starts it, and asks again whenever something has changed. */

import { unitKey } from "../core/ids.ts";
import type { Question } from "../core/model.ts";
import { type Action, decide, worktreesWanted } from "../core/schedule.ts";
import { answer } from "./controls.ts";
import { deliver } from "./delivery/deliver.ts";
import { land } from "./delivery/land.ts";
import { inTurn } from "./delivery/turns.ts";
import { withHooks } from "./hooks/gate.ts";
import { noteIdleness } from "./idle.ts";
import { policyOf, type Run } from "./run.ts";
import { SpecWatch } from "./spec.ts";
import { watchCheckout } from "./strays.ts";
import type { Supervisor } from "./supervisor.ts";
import { plan } from "./units/plan.ts";
import { uat } from "./units/uat.ts";
import { validate } from "./units/validate.ts";
import { write } from "./units/write.ts";
import { viewRefresher } from "./views.ts";

const POLL_MS = 200;

/**
 * Puts a question to whoever started the run. Undefined leaves it open. `signal` aborts when it is answered elsewhere.
 */
export type Asker = (question: Question, signal: AbortSignal) => Promise<string | undefined>;

function askUser({ store, milestone }: Run, kind: "approval" | "discussion", unitId: string): void {
  const slice = milestone.slices.find(({ id }) => unitId.endsWith(`/${id}`));
  const question =
    kind === "approval"
      ? "Build this plan? Answer yes, or say what to change."
      : `${slice?.title} is next. Is there anything that its workers should know?`;
  store.questions.ask({ kind, unitId, question, options: kind === "approval" ? ["yes"] : ["No, go ahead"] });
}

async function perform(run: Run, action: Action): Promise<void> {
  switch (action.type) {
    case "write":
      return write(run, action.unit);
    case "plan":
      return plan(run, action.unit);
    case "work":
      return run.runner.work(run, action.taskId);
    case "check":
      return run.runner.check(run, action.taskId, action.isAlone ?? false);
    case "land":
      return land(run, action.taskIds);
    case "uat":
      return uat(run, action.unit);
    case "validate":
      return validate(run, action.unit);
    case "ask":
      return askUser(run, action.kind, action.unitId);
    case "deliver":
      return inTurn(run, "delivering", () => deliver(run, action.final));
  }
}

/**
 * Which actions belong to the run's mode. The engine's own always do, except that `plan` goes no further than a plan.
 */
function modeFilter({ options: { mode, only } }: Run): (action: Action) => boolean {
  let step: string | undefined;
  return (action) => {
    if (mode === "plan") {
      return action.type === "write" || (action.type === "plan" && action.unit.type === "plan-milestone");
    }
    if (mode === "auto" || !("unit" in action)) return true;
    if (mode === "step" && (only?.includes(action.unit.type) ?? true)) step ??= unitKey(action.unit);
    return step === unitKey(action.unit);
  };
}

export async function drive(run: Run, supervisor: Supervisor, ask: Asker | undefined): Promise<void> {
  const { store } = run;
  const policy = policyOf(run.preferences, run.options);
  const inMode = modeFilter(run);
  const spec = new SpecWatch(run);
  const refreshViews = viewRefresher(run);
  const reportStrays = await watchCheckout(run);
  const running = new Set<Action>();
  const movesCheckout = (): boolean => [...running].some(({ type }) => type === "deliver" || type === "land");
  const warming: (Promise<void> | undefined)[] = [];
  let warmed = 0;
  const asked = new Set<number>();
  const asking = new Map<number, AbortController>();
  let wake = Promise.withResolvers<void>();
  /** Whether the last decision saw everything that has ended. */
  let isCurrent = false;
  const track = (job: Promise<unknown>, forget: () => void): void =>
    void job.catch(supervisor.onError).finally(() => {
      forget();
      isCurrent = false;
      wake.resolve();
    });

  const offerQuestions = (open: Question[]): void => {
    for (const [id, withdraw] of asking) {
      if (run.isWindingDown() || !open.some((question) => question.id === id)) withdraw.abort();
    }
    const due = open.filter(({ id, kind, isHold }) => kind !== "uat" && !isHold && !asked.has(id));
    for (const question of run.isWindingDown() ? [] : due) {
      const withdraw = new AbortController();
      const reply = ask?.(question, withdraw.signal);
      asked.add(question.id);
      if (!reply) continue;
      asking.set(question.id, withdraw);
      const record = async (text = ""): Promise<unknown> => {
        const clean = text.trim() && (await run.secrets.redact(text));
        const isOpen = store.questions.open().some(({ id }) => id === question.id);
        return clean && isOpen && !withdraw.signal.aborted && answer(store, question.id, clean);
      };
      track(reply.then(record), () => asking.delete(question.id));
    }
  };

  const step = async (): Promise<boolean> => {
    supervisor.pollControl();
    noteIdleness(run);
    const isDelivering = [...running].some(({ type }) => type === "deliver");
    const isSpecSettled = isDelivering || run.milestone.status === "delivered" || (await spec.poll());
    if (!isDelivering) await refreshViews();
    const state = store.state(run.id);
    isCurrent = true;
    offerQuestions(state.questions);
    policy.jobs = run.runner.places ?? policy.jobs;
    for (const action of isSpecSettled ? decide(state, [...running], policy).actions : []) {
      if (!supervisor.mayStart(action) || !inMode(action)) continue;
      running.add(action);
      track(
        withHooks(run, action, perform).then(() =>
          running.size === 1 || !movesCheckout() ? reportStrays() : undefined,
        ),
        () => running.delete(action),
      );
    }
    const wanted = run.options.mode === "auto" ? worktreesWanted(state.milestone, [...running], policy) : 0;
    if (wanted > warmed) warming.push(run.runner.warm?.(run, wanted));
    warmed = Math.max(warmed, wanted);
    return isSpecSettled;
  };

  for (let hasFailed = false; ; ) {
    wake = Promise.withResolvers<void>();
    const isQuiet = await step().catch((error) => {
      if (!hasFailed) supervisor.onError(error);
      hasFailed = true;
      isCurrent = true;
      for (const withdraw of asking.values()) withdraw.abort();
      return true;
    });
    if (isQuiet && isCurrent && running.size + asking.size === 0) break;
    const poll = setTimeout(wake.resolve, POLL_MS);
    await wake.promise;
    clearTimeout(poll);
  }
  await Promise.all(warming);
  await refreshViews(true);
}
