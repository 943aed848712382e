import { headOf, tailOf } from "../../core/ids.ts";
import { type Unit, withSlice } from "../../core/model.ts";
import { addRepairs } from "../../core/plan.ts";
import { plural } from "../../core/text.ts";
import { toJudge } from "../../core/verdicts.ts";
import { uatScript } from "../../views/render.ts";
import type { Run } from "../run.ts";
import { type Judgement, judge } from "./judge.ts";

/** Has a reviewer follow a finished slice's UAT script. */
export async function uat(run: Run, unit: Unit): Promise<void> {
  const { milestone, store } = run;
  const slice = milestone.slices.find(({ id }) => id === tailOf(unit.id));
  if (!slice) return;
  const tasks = milestone.tasks.filter(({ id, status }) => status === "landed" && headOf(id) === slice.id);
  const criteria = toJudge(milestone).filter(({ id }) => tasks.some(({ covers }) => covers.includes(id)));
  const record: Judgement["record"] = (verdicts, { findings = [], subjective = [] }) => {
    const repairs =
      findings.length > 0 ? addRepairs(run.milestone, `Findings from trying ${slice.id}`, findings) : undefined;
    if (repairs && !repairs.ok) return repairs.problems;
    const text = `Tried: ${verdicts.filter(({ met }) => met).length} of ${verdicts.length} met, ${plural(findings.length, "finding")}.`;
    store.milestones.update(run.id, { event: "slice-tried", unitId: unit.id, text }, (current) =>
      withSlice(repairs?.milestone ?? current, slice.id, { tried: true }),
    );
    for (const question of subjective) store.questions.ask({ kind: "uat", unitId: unit.id, question, options: [] });
    return undefined;
  };
  await judge(run, {
    unit,
    title: `Trying ${slice.title}`,
    commit: milestone.tip,
    criteria,
    tasks,
    script: uatScript(milestone, slice),
    record,
  });
}
