import { unitKey } from "../../core/ids.ts";
import type { Question } from "../../core/model.ts";
import { awaitsAnswer, type Stop } from "../../core/stops.ts";
import { clip, indent } from "../../core/text.ts";
import { answer } from "../../engine/controls.ts";
import type { Asker } from "../../engine/loop.ts";
import { policyOf } from "../../engine/run.ts";
import { watchCheckout } from "../../engine/strays.ts";
import { isOver, unitOf } from "../state.ts";
import { render } from "./files.ts";
import type { Flow } from "./flow.ts";
import { dueSteps, progress } from "./progress.ts";
import { advance } from "./step.ts";

const POLL_MS = 200;

/** What keeps the run from its end, once nothing more can start. */
function stopOf({ id, state, crew: { store } }: Flow): Stop | undefined {
  const resume = `gsd workflow resume ${id}`;
  const waiting = state.steps.find(({ status }) => status === "waiting");
  const question = store.questions.open(id).find((open) => open.id === waiting?.waits?.question);
  if (question && waiting?.waits?.isGate) {
    const command = `gsd workflow approve ${id} ${waiting.id}`;
    const alternatives = [`gsd answer ${question.id} "<what to change>" && ${resume}`];
    return { ...awaitsAnswer({ ...question, options: [] }), command, alternatives };
  }
  if (question) return { ...awaitsAnswer(question), command: `${awaitsAnswer(question).command} && ${resume}` };
  const step = state.steps.find(({ status }) => status === "blocked") ?? state.steps.find((one) => !isOver(one));
  if (!step) return undefined;
  const last = store.attempts.failures(id)[unitKey(unitOf({ id }, step))]?.last ?? "";
  return {
    kind: "attempts",
    cause: `${id}/${step.id} is blocked. Its last attempt:\n${indent(clip(last, 1500))}`,
    command: resume,
    alternatives: [`gsd workflow skip ${id} ${step.id}`, `gsd workflow cancel ${id}`],
  };
}

/** Runs every step whose turn has come, side by side, until none is left. Returns why the run ended short, if it did. */
export async function drive(flow: Flow, ask: Asker | undefined): Promise<Stop | undefined> {
  const { store, supervisor, secrets, project, preferences, options } = flow.crew;
  const { jobs } = policyOf(preferences, options);
  const reportStrays = await watchCheckout(flow.run);
  const running = new Set<string>();
  let pending = 0;
  let asking: { id: number; withdraw: AbortController } | undefined;
  let wake = Promise.withResolvers<void>();
  const track = (job: Promise<unknown>): void => {
    pending++;
    void job.catch(supervisor.onError).finally(() => {
      pending--;
      wake.resolve();
    });
  };

  const start = (): void => {
    progress(flow);
    const { state } = flow;
    const startable = [...state.steps.filter(({ status }) => status === "active"), ...dueSteps(state)];
    for (const { id, status } of startable.filter((step) => !running.has(step.id)).slice(0, jobs - running.size)) {
      running.add(id);
      if (status === "pending") flow.patchStep(id, { event: "step-started" }, { status: "active" });
      const job = advance(flow, id).then(() => render(project.root, flow.state));
      track(job.catch(supervisor.onError).finally(() => running.delete(id)));
    }
  };

  /** Puts the open questions to the user, one at a time and each once. */
  const offer = (open: Question[]): void => {
    if (asking && !open.some(({ id }) => id === asking?.id)) asking.withdraw.abort();
    const question = open.find(({ id }) => !flow.offered.has(id));
    if (!ask || asking || !question) return;
    const withdraw = new AbortController();
    const record = async (text?: string): Promise<unknown> =>
      text?.trim() && !withdraw.signal.aborted && answer(store, question.id, await secrets.redact(text));
    asking = { id: question.id, withdraw };
    flow.offered.add(question.id);
    const reply = ask(question, withdraw.signal).then(record);
    track(reply.finally(() => (asking = undefined)));
  };

  for (;;) {
    wake = Promise.withResolvers<void>();
    supervisor.pollControl();
    try {
      if (!supervisor.stop) start();
    } catch (error) {
      supervisor.onError(error);
    }
    offer(supervisor.stop ? [] : store.questions.open(flow.id));
    if (pending === 0) break;
    const poll = setTimeout(wake.resolve, POLL_MS);
    await wake.promise;
    clearTimeout(poll);
  }
  render(project.root, flow.state);
  if (supervisor.stop) return supervisor.stop;
  await reportStrays();
  return stopOf(flow);
}
