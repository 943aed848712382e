import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { draftBrief, researchBrief } from "../../agent/briefs/planning.ts";
import { prompt } from "../../agent/prompts.ts";
import { WRITER } from "../../agent/roles.ts";
import type { Unit } from "../../core/model.ts";
import { UserError } from "../../core/stops.ts";
import type { Run } from "../run.ts";
import { checkSpec, withSpec } from "../spec.ts";
import { runOnlooker } from "./unit.ts";

function saveDraft(run: Run, markdown: string): void {
  const spec = checkSpec("The document", markdown);
  const file = join(run.project.root, run.milestone.source);
  // The user may have written the file while the model worked, and the run then follows theirs.
  if (run.milestone.idea === undefined) return;
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, `${spec}\n`, { flag: "wx" });
  const entry = {
    event: "spec-drafted",
    text: `Drafted ${run.milestone.source}. Edit it at any time; only what you change is redone.`,
  };
  run.store.milestones.update(run.id, entry, (milestone) => withSpec(run, milestone, spec).milestone);
}

/** Drafts a spec from one line, or researches one. */
export function write(run: Run, unit: Unit): Promise<void> {
  const isDraft = unit.type === "draft-spec";
  return runOnlooker(run, run.milestone.tip, () => ({
    unit,
    role: WRITER,
    title: isDraft ? "Drafting the spec" : "Researching",
    brief: (sources) => (isDraft ? draftBrief : researchBrief)(sources, unit),
    endings: {
      async submit_document({ markdown }) {
        try {
          run.store.db.change({ event: "document-accepted" }, () => {
            if (isDraft) saveDraft(run, markdown);
            else
              run.store.milestones.patch(
                run.id,
                { event: "researched" },
                { research: markdown.trim(), wantsResearch: false },
              );
            run.store.attempts.close(unit, "accepted");
          });
          return undefined;
        } catch (error) {
          if (error instanceof UserError) return prompt("refused", { problems: error.message });
          throw error;
        }
      },
    },
  }));
}
