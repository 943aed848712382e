/** A fresh session that judges criteria on one commit. Validation and UAT both end in one. */

import { type ReviewSubject, reviewBrief } from "../../agent/briefs/review.ts";
import { prompt } from "../../agent/prompts.ts";
import { REVIEWER } from "../../agent/roles.ts";
import { relockCommand } from "../../core/manifests.ts";
import { measureDiff } from "../../core/measure.ts";
import type { Criterion, Task, Unit, Verdict } from "../../core/model.ts";
import { expandIds } from "../../core/plan.ts";
import type { Submission } from "../../core/submissions.ts";
import { isCodePath } from "../../core/test-files.ts";
import { listed, oneLine } from "../../core/text.ts";
import { addedLines } from "../../git/repository.ts";
import type { Worktree } from "../../git/worktree.ts";
import type { Run } from "../run.ts";
import { checksOf, commandProblems, refusal } from "./plan.ts";
import { runOnlooker } from "./unit.ts";

export interface Judgement {
  unit: Unit;
  title: string;
  commit: string;
  criteria: Criterion[];
  tasks: Task[];
  unreadable?: ReviewSubject["unreadable"];
  script?: string;
  /** Stores the outcome, inside a transaction, or returns what is wrong with the findings. */
  record(verdicts: Verdict[], given: Submission<"submit_review">, measured: string[]): string[] | undefined;
}

/**
 * What would make the product in this worktree another than the one under review. Running it may leave data and touch
 * lock files.
 */
async function editsIn(worktree: Worktree): Promise<string[]> {
  const isEdit = (code: string, path: string): boolean =>
    code === "??" ? isCodePath(path) && !worktree.setup?.outputs.includes(path) : !relockCommand(path);
  return (await worktree.status("-unormal")).flatMap(({ code, path }) => (isEdit(code, path) ? path : []));
}

export async function judge(
  run: Run,
  { unit, title, commit, criteria, tasks, unreadable = [], script, record }: Judgement,
): Promise<void> {
  if (criteria.length === 0) return void record([], { criteria: [] }, []);
  const { repository, store, milestone } = run;
  const start = milestone.origin ?? milestone.start;
  // An unfinished review is only good for what it was asked about.
  const subject = `${commit} ${criteria.map(({ id }) => id)}`;
  if (store.fact(`subject ${unit.id}`) !== subject) {
    store.attempts.close(unit, "withdrawn");
    store.setFact(`subject ${unit.id}`, subject);
  }
  const [added, tree] = await Promise.all([addedLines(repository, start, commit), repository.treeOf(commit)]);
  const changed = new Set(tasks.flatMap(({ proof }) => proof?.changed ?? []));
  const measured = [
    ...tasks.flatMap(({ id, proof }) => (proof?.weakened ?? []).map((what) => `${id} weakened ${what}`)),
    ...measureDiff(
      added.filter(({ path }) => changed.has(path)),
      milestone.tasks,
    ),
  ].map(run.secrets.mask);
  const verdicts = new Map<string, Verdict>();
  // One commit with no history, so that the workers' messages cannot be read.
  const underReview = await repository.commit(tree, [start], "The work under review\n", true);
  await runOnlooker(run, underReview, (worktree) => ({
    unit,
    role: REVIEWER,
    title,
    async brief(sources) {
      const patch = await repository.run(["diff-tree", "-r", "-p", "-M", start, commit]);
      return reviewBrief(sources, { unit, criteria, tasks, patch, measured, unreadable, script });
    },
    endings: {
      async submit_review(given: Submission<"submit_review">) {
        const edited = await editsIn(worktree);
        if (edited.length > 0) {
          await worktree.checkout(underReview);
          return prompt("reviewer-edited", { files: listed(edited) });
        }
        for (const { id, met, evidence } of given.criteria) {
          for (const one of expandIds([id])) verdicts.set(one, { id: one, met, evidence: oneLine(evidence) });
        }
        const missing = criteria.filter(({ id }) => !verdicts.has(id)).map(({ id }) => id);
        if (missing.length > 0) return prompt("verdicts-missing", { ids: listed(missing, 300) });
        const badChecks = commandProblems(checksOf(given.findings ?? []));
        if (badChecks.length > 0) return refusal(badChecks);
        return store.db.change({ event: "review-submitted" }, () => {
          const problems = record(
            criteria.flatMap(({ id }) => verdicts.get(id) ?? []),
            given,
            measured,
          );
          if (problems) return refusal(problems);
          store.attempts.close(unit, "accepted");
          return undefined;
        });
      },
    },
  }));
}
