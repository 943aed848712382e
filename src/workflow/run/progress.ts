/** How steps move on without a model: gates, answers, rounds and items. Each is one change to the store. */
import { join } from "node:path";
import { prompt } from "../../agent/prompts.ts";
import { readText } from "../../config/paths.ts";
import { Halt } from "../../core/stops.ts";
import { clip, firstLine, listed, plural } from "../../core/text.ts";
import { NO, YES } from "../../engine/controls.ts";
import { flag } from "../../engine/run.ts";
import type { Step } from "../definition/model.ts";
import { isOn } from "../definition/params.ts";
import { definitionOf, type FlowRun, isOver, type StepRun, tipRef, unitOf } from "../state.ts";
import { type Flow, filled, matchesOf, producedBy } from "./flow.ts";
import { say } from "./prompts.ts";

const MOST_ITEMS = 200;
const MOST_ROUNDS = 10;

/** Returns the question's number. */
export function askFor(flow: Flow, stepId: string, question: string, options: string[], isGate: boolean): number {
  const { questions } = flow.crew.store;
  questions.ask({ kind: "decision", unitId: unitOf(flow, { id: stepId }).id, question, options });
  const waits = { question: questions.open(flow.id).at(-1)?.id ?? 0, isGate };
  flow.patchStep(stepId, { event: "step-waiting" }, { status: "waiting", waits });
  return waits.question;
}

/** Marks the step complete, or sends it and the step that it judges into another round. */
function complete(flow: Flow, step: StepRun): void {
  const { state } = flow;
  const { again } = definitionOf(state, step);
  flow.crew.store.attempts.close(unitOf(flow, step), "accepted");
  const text = `Done: ${clip(firstLine(step.report?.summary ?? ""), 300)}`;
  flow.patchStep(step.id, { event: "step-complete", text }, { status: "complete", waits: undefined });
  const [file = ""] = producedBy(state, step);
  if (!again || matchesOf(again.until, readText(join(flow.folder, file)) ?? "").length > 0) return;
  const round = (step.round ?? 0) + 1;
  if (round >= Math.min(MOST_ROUNDS, Number(filled(state, step, String(again.rounds))) || 1)) {
    flag(flow.run, `${step.id} still objects after ${plural(round, "round")}. See ${state.folder}/${file}`);
    return;
  }
  for (const id of [again.from, step.id]) flow.patchStep(id, { event: "step-again" }, { status: "pending", round });
}

/** What follows a step's passed checks: its gate, if it has one. */
export function conclude(flow: Flow, stepId: string): void {
  const { state } = flow;
  const step = flow.step(stepId);
  const { gate, verify } = definitionOf(state, step);
  const rewrote = listed(step.rewrote ?? []);
  const isGated = gate || rewrote || verify?.policy === "human-review" || verify?.policy === "prompt-verify";
  if (!isGated || flow.skipsGates) {
    complete(flow, step);
    return;
  }
  const evidence = [
    ...producedBy(state, step).map((path) => `${state.folder}/${path}`),
    ...(state.tip === state.start ? [] : [`\`git diff ${state.start.slice(0, 10)} ${tipRef(flow.id)}\``]),
  ];
  const question = [
    clip(step.report?.summary ?? "", 1500),
    rewrote && `It changed the test that showed the fault, in ${rewrote}, so the fault may still be there.`,
    ...(rewrote ? (step.report?.supersedes ?? []).map(({ what, why }) => `${what}: ${clip(why, 300)}`) : []),
    verify?.policy === "prompt-verify" && filled(state, step, verify.prompt),
    `See ${listed(evidence) || state.folder}. Approve this step? Answer yes, or say what to change.`,
  ];
  askFor(flow, stepId, question.filter(Boolean).join("\n"), ["yes"], true);
}

function takeAnswer(flow: Flow, step: StepRun): void {
  const { questions, attempts } = flow.crew.store;
  const asked = questions.answered(flow.id).find(({ id }) => id === step.waits?.question);
  if (!asked?.answer) return;
  const { answer } = asked;
  const attempt = attempts.current(unitOf(flow, step));
  if (step.waits?.isGate && YES.test(answer)) complete(flow, step);
  else if (step.waits?.isGate && NO.test(answer)) {
    // It stays unapproved, and is not put to the user again in this run.
    flow.offered.add(askFor(flow, step.id, asked.question, asked.options, true));
  } else {
    const message = step.waits?.isGate ? say("gate-feedback", { feedback: answer }) : prompt("answered", { answer });
    if (attempt) attempts.post(attempt, message);
    flow.patchStep(step.id, { event: "step-answered" }, { status: "active", waits: undefined });
  }
}

function expand(flow: Flow, step: StepRun, iterate: NonNullable<Step["iterate"]>): void {
  const { state } = flow;
  const source = filled(state, step, iterate.source);
  const file = `${state.folder}/${source}`;
  const text = readText(join(flow.folder, source));
  const resume = `gsd workflow resume ${flow.id}`;
  if (text === undefined)
    throw new Halt("environment", `${step.id} takes its items from ${file}. Write that file.`, resume);
  const found = [...new Map(matchesOf(iterate.pattern, text).map((item) => [String(item), item])).values()];
  const most = Number(filled(state, step, String(iterate.max)));
  const items = most >= 0 ? found.slice(0, most) : found;
  if (items.length > MOST_ITEMS) {
    throw new Halt("environment", `${file} has ${items.length} items. Shorten it to ${MOST_ITEMS} or fewer.`, resume);
  }
  const children = items.map(
    (item, at): StepRun => ({ id: `${step.id}--${at + 1}`, of: step.of, status: "pending", item }),
  );
  const steps = state.steps.flatMap((other) =>
    other.id === step.id ? [{ ...other, status: "expanded" as const }, ...children] : other,
  );
  const count = `${plural(items.length, "item")} in ${source}${found.length > items.length ? `, of ${found.length}` : ""}.`;
  flow.patch({ event: "step-expanded", unitId: unitOf(flow, step).id, text: count }, { steps });
}

/** The pending steps that wait for nothing. */
export function dueSteps(state: FlowRun): StepRun[] {
  const unfinished = new Set(state.steps.filter((step) => !isOver(step)).map(({ of }) => of));
  return state.steps.filter(
    (step) => step.status === "pending" && !definitionOf(state, step).requires.some((id) => unfinished.has(id)),
  );
}

export const isWanted = ({ values, workflow }: Pick<FlowRun, "values" | "workflow">, stepId: string): boolean =>
  workflow.steps.every(
    ({ id, when, unless }) => id !== stepId || ((!when || isOn(values[when])) && !(unless && isOn(values[unless]))),
  );

/** Does all that needs no model. A step that is switched off still waits its turn, so that those after it do too. */
export function progress(flow: Flow): void {
  const { store } = flow.crew;
  const open = store.questions.open(flow.id);
  for (const step of flow.state.steps.filter(({ status }) => status === "waiting")) {
    const question = open.find(({ id }) => id === step.waits?.question);
    if (question && !(step.waits?.isGate && flow.skipsGates)) continue;
    if (question) store.questions.settle(question, "yes");
    store.db.change({ event: "step-answer" }, () => takeAnswer(flow, step));
  }
  for (;;) {
    const { state } = flow;
    const step = dueSteps(state).find(
      (due) => !isWanted(state, due.of) || (definitionOf(state, due).iterate && !due.item),
    );
    if (!step) return;
    const { iterate } = definitionOf(state, step);
    if (iterate && isWanted(state, step.of)) expand(flow, step, iterate);
    else flow.patchStep(step.id, { event: "step-skipped" }, { status: "skipped" });
  }
}
