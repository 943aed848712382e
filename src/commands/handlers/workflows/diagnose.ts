import { existsSync } from "node:fs";
import { join } from "node:path";
import { firstLine, indent, printable } from "../../../core/text.ts";
import type { Store } from "../../../store/store.ts";
import { contentProblems } from "../../../workflow/run/content.ts";
import { RUN_DIR, readFiles } from "../../../workflow/run/files.ts";
import { type FlowRun, Flows, isNamed, isOpen, outlineOf } from "../../../workflow/state.ts";
import type { Context } from "../../command.ts";
import { openStore } from "../../open-store.ts";
import { type Shown, shown } from "../../shown.ts";

/** What keeps a run from going on, and which of its files no longer have the shape that the engine accepted. */
function problemsOf(root: string, store: Store, flow: FlowRun): string[] {
  const { id, folder, steps } = flow;
  const files = readFiles(join(root, folder));
  const malformed = steps
    .filter(({ status }) => status === "complete")
    .flatMap((step) => contentProblems(flow, step, files, root))
    .map((problem) => problem.replace(RUN_DIR, folder));
  const problems = existsSync(join(root, folder)) ? malformed : [`Its folder ${folder} is gone`];
  if (!isOpen(flow) || outlineOf(store, flow).status === "running") return problems;
  return [
    ...problems,
    ...store.questions.open(id).map((open) => `It waits for \`gsd answer ${open.id}\`: ${firstLine(open.question)}`),
    ...steps.filter(({ status }) => status === "blocked").map((step) => `Its step ${step.id} is blocked`),
    `It is unfinished. Go on with \`gsd workflow resume ${id}\``,
  ];
}

/** The health of a workflow's runs. Undefined where `reference` names none of them, and so is a symptom. */
export async function diagnose({ cwd }: Context, name: string, reference?: string): Promise<Shown | undefined> {
  const { project, store } = await openStore(cwd);
  const runs = new Flows(store)
    .all(name)
    .filter((flow) => (reference ? isNamed(flow, reference) : flow.status !== "cancelled"))
    .map((flow) => ({ id: flow.id, slug: flow.title, problems: problemsOf(project.root, store, flow) }));
  if (reference && runs.length === 0) return undefined;
  const blocks = runs.map(
    ({ id, slug, problems }) => `${id} ${slug}${problems.length > 0 ? `\n${indent(problems.join("\n"))}` : ": sound"}`,
  );
  return shown(runs, printable(blocks.join("\n")) || "There are no sessions yet.");
}
