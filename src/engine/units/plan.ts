import { criteriaLines, quoted } from "../../agent/briefs/material.ts";
import { planBrief, unplanned } from "../../agent/briefs/planning.ts";
import { filesPrompt } from "../../agent/files-prompts.ts";
import { bullets, prompt } from "../../agent/prompts.ts";
import { PLANNER } from "../../agent/roles.ts";
import { checkProblem } from "../../checks/lint-check.ts";
import { CAPS, withAllAttempts } from "../../core/caps.ts";
import { headOf, tailOf, taskUnit, unitKey } from "../../core/ids.ts";
import { type Milestone, type Unit, withSlice } from "../../core/model.ts";
import { applyPlan } from "../../core/plan.ts";
import type { Submission, SubmittedTask } from "../../core/submissions.ts";
import { clip, plural } from "../../core/text.ts";
import { proofTable } from "../../core/verdicts.ts";
import type { Run } from "../run.ts";
import { runOnlooker } from "./unit.ts";

const TITLES: Partial<Record<Unit["type"], string>> = {
  "refine-slice": "Refining the sketch",
  "replan-slice": "Replanning",
  "reassess-roadmap": "Reassessing the plan",
};

export function commandProblems(named: [name: string, command: string | undefined][]): string[] {
  return named.flatMap(([name, command]) => {
    const problem = command?.trim() && checkProblem(command.trim());
    return problem
      ? [
          `${name} (\`${clip(command ?? "", 80)}\`): ${problem}. Give a command whose exit code decides; expectations in words go in "behavior".`,
        ]
      : [];
  });
}

export const checksOf = (tasks: SubmittedTask[], prefix = ""): [string, string][] =>
  tasks.map(({ id, title, check }) => [`The check of ${prefix}${id ?? title}`, check]);

export const refusal = (problems: string[]): string => prompt("refused", { problems: bullets(problems.slice(0, 30)) });

/** A plan's set-up and checks only count where the project has none of its own. */
function withToolchain(milestone: Milestone, { setup, checks = [] }: Submission<"submit_plan">): Milestone {
  const { baseline } = milestone;
  if (!baseline?.bare) return milestone;
  const scaffold = !baseline.hasCode || Boolean(setup) || checks.length > 0 || milestone.scaffold;
  return {
    ...milestone,
    scaffold,
    setup: setup || milestone.setup,
    baseline: { ...baseline, checks: checks.length > 0 ? checks : baseline.checks },
  };
}

/** A task that the planner rewrote is new work, and starts with all its attempts. */
function withFreshAttempts(run: Run, before: Milestone, after: Milestone): Milestone {
  const failures = run.store.attempts.failures(run.id);
  const rewritten = before.tasks
    .filter((task, position) => task !== after.tasks[position])
    .map((task) => taskUnit(before, task));
  for (const unit of rewritten) run.store.attempts.close(unit, "withdrawn");
  return withAllAttempts(after, rewritten, failures);
}

/** What was asked of the planner after it had been briefed. */
function unbriefed({ replan }: Milestone): Milestone["replan"] {
  const reason = replan?.reason.slice(replan.briefed).trim();
  return replan && reason ? { unit: replan.unit, reason } : undefined;
}

function accept(run: Run, unit: Unit, given: Submission<"submit_plan">, briefed: Set<string>): string | undefined {
  const before = run.milestone;
  const sliceId = tailOf(unit.id);
  const result = applyPlan(before, given, unit.type === "refine-slice" ? sliceId : undefined);
  const commands: [string, string | undefined][] = [
    ["setup", given.setup],
    ...(given.checks ?? []).map((check): [string, string] => ["A project check", check]),
  ];
  const problems = [
    ...(result.ok ? [] : result.problems),
    ...commandProblems([...commands, ...given.slices.flatMap(({ id, tasks = [] }) => checksOf(tasks, `${id}/`))]),
  ];
  const growth =
    result.ok && unit.type !== "plan-milestone" ? result.milestone.slices.length - before.slices.length : 0;
  const addedSlices = (before.addedSlices ?? 0) + growth;
  if (addedSlices > CAPS.addedSlices) problems.push("No more slices can be added. Put the work into those that exist.");
  const sketchesIn = ({ slices }: Milestone): number => slices.filter(({ sketch }) => sketch).length;
  if (
    run.preferences["phases.progressive_planning"] === false &&
    result.ok &&
    sketchesIn(result.milestone) > sketchesIn(before)
  ) {
    problems.push(filesPrompt("no-sketches"));
  }
  if (!result.ok || problems.length > 0) {
    const unseen = unplanned(before).filter(({ id }) => !briefed.has(id));
    return [refusal(problems), unseen.length > 0 && `${prompt("job-change")}\n${criteriaLines(unseen)}`]
      .filter(Boolean)
      .join("\n\n");
  }
  const planned = withFreshAttempts(run, before, withToolchain(result.milestone, given));
  const isReplan =
    before.replan !== undefined && unitKey(before.replan.unit) === unitKey(unit) && unplanned(before).length === 0;
  const sketches = sketchesIn(planned);
  const size = `${plural(planned.tasks.filter(({ status }) => status !== "dropped").length, "task")} in ${plural(planned.slices.length, "slice")}`;
  run.store.milestones.update(
    run.id,
    { event: "planned", text: `The plan has ${size}${sketches > 0 ? `, ${sketches} of them sketched` : ""}.` },
    () => ({
      ...(unit.type === "reassess-roadmap" ? withSlice(planned, sliceId, { reassessed: true }) : planned),
      replan: isReplan ? unbriefed(before) : planned.replan,
      addedSlices,
      approved: unit.type === "plan-milestone" ? false : planned.approved,
    }),
  );
  run.store.attempts.close(unit, "accepted");
  return undefined;
}

const ROUGH_CHARS = 30_000;

/** What the preferences ask of a planner, and the tasks of a sketch that someone else has written. */
function additions({ milestone, preferences }: Run, { type, id }: Unit): (string | false)[] {
  const given = milestone.tasks.filter((task) => type === "refine-slice" && headOf(task.id) === tailOf(id));
  const rough = given.filter(({ status }) => status === "pending");
  const words = rough.map(
    (task) => `### ${tailOf(task.id)}: ${task.title}\n\n${clip(task.do, ROUGH_CHARS / rough.length)}`,
  );
  const sketches = preferences["phases.progressive_planning"];
  return [
    given.length > 0 && filesPrompt(rough.length > 0 ? "complete-tasks" : "close-slice", { slice: tailOf(id) }),
    quoted(words.join("\n\n")),
    type === "refine-slice" && preferences["phases.skip_slice_research"] && filesPrompt("no-research"),
    type === "plan-milestone" && sketches !== undefined && filesPrompt(sketches ? "sketch-later" : "no-sketches"),
  ];
}

/** Plans a milestone, a sketch or a change to either. */
export function plan(run: Run, unit: Unit): Promise<void> {
  const { store } = run;
  let briefed = new Set<string>();
  return runOnlooker(run, run.milestone.tip, () => ({
    unit,
    role: PLANNER,
    title: TITLES[unit.type] ?? "Planning",
    brief(sources, failure) {
      briefed = new Set(unit.type === "plan-milestone" ? unplanned(sources.milestone).map(({ id }) => id) : []);
      const { replan } = sources.milestone;
      if (replan) {
        store.milestones.update(run.id, { event: "replan-briefed" }, (now) => ({
          ...now,
          replan: now.replan && { ...now.replan, briefed: replan.reason.length },
        }));
      }
      const earlier = run.earlier.filter(({ source }) => source === run.milestone.source);
      const brief = planBrief(sources, unit, proofTable(earlier).current, failure);
      return [brief, ...additions(run, unit)].filter(Boolean).join("\n\n");
    },
    endings: {
      submit_plan: async (given) =>
        store.db.change({ event: "plan-submitted" }, () => accept(run, unit, given, briefed)),
      async ask_user({ question, options = [] }) {
        store.questions.ask({ kind: "decision", unitId: unit.id, unitType: unit.type, question, options });
        return undefined;
      },
    },
  }));
}
