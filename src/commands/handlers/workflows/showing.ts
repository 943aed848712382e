import { UserError } from "../../../core/stops.ts";
import { clip, firstLine, indent, table } from "../../../core/text.ts";
import { amountOf } from "../../../report/figures.ts";
import type { Store } from "../../../store/store.ts";
import { MODES, type Step, type Workflow } from "../../../workflow/definition/model.ts";
import { provenanceOf } from "../../../workflow/install.ts";
import { discover, loadWorkflow, type WorkflowFile } from "../../../workflow/library.ts";
import { type FlowOutline, Flows, isOver, outlineOf } from "../../../workflow/state.ts";
import { type Shown, shown } from "../../shown.ts";

export function renderOutline({ id, name, status, spend, folder, steps }: FlowOutline): string {
  const rows = steps
    .filter((step) => step.status !== "skipped")
    .map((step) => [
      step.id,
      step.proof === "proven" ? step.proof : step.status,
      clip(firstLine(step.summary ?? step.title), 90),
    ]);
  return `${id} ${name}: ${status}, ${amountOf(spend)}\n${indent(table(rows))}\nIts files are in ${folder}`;
}

/** Those of the workflow `name`, or all. */
export function showRuns(store: Store, name: string): Shown {
  const runs = new Flows(store).all(name).map((flow) => outlineOf(store, flow));
  const rows = runs.map(({ id, run, slug, status, steps, spend }) => {
    return [id, run, slug, status, `${steps.filter(isOver).length}/${steps.length} steps`, amountOf(spend)];
  });
  return shown(runs, table(rows) || `There are no runs${name && ` of ${name}`} yet.`);
}

/** A file that is invalid is listed with its error, and hides no other. */
export function showLibrary(root: string | undefined, all = false): Shown {
  const entries = discover(root)
    .filter(({ isCommand }) => all || !isCommand)
    .map((file) => {
      try {
        const { mode, description } = loadWorkflow(file);
        return { name: file.name, mode, source: file.source, description };
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
        return { name: file.name, mode: "invalid", source: file.source, description: error.message };
      }
    });
  const lines = table(entries.map(({ name, source, description }) => [name, source, description])).split("\n");
  const groups = [...MODES, "invalid"].flatMap((mode) => {
    const own = lines.filter((_, at) => entries[at]?.mode === mode);
    return own.length > 0 ? `${mode}\n${indent(own.join("\n"))}` : [];
  });
  const next = "Run one with `gsd workflow <name>`; `gsd workflow info <name>` says more.";
  return shown(entries, [...groups, next].join("\n\n"));
}

function describeStep(step: Step): string {
  const { changes, produces, proof, verify, gate, iterate, when, unless, again, cites, sections } = step;
  const facts = [
    when && `only with ${when}`,
    unless && `not with ${unless}`,
    iterate && `once for each item of ${iterate.source}`,
    `may change: ${changes ? changes.join(", ") || "nothing" : "any"}`,
    produces.length > 0 && `produces: ${produces.join(", ")}`,
    sections && `with the sections: ${sections.join(", ")}`,
    cites && "cites places that exist",
    proof && `proof: ${proof}`,
    verify && (verify.policy === "shell-command" ? `runs: ${verify.command}` : verify.policy),
    again && `may repeat ${again.from}`,
    gate && "waits for your approval",
  ];
  return `${step.id}: ${step.name}\n  ${facts.filter(Boolean).join("; ")}`;
}

export function showWorkflow(file: WorkflowFile, workflow: Workflow, headline?: string): Shown {
  const { name, mode, description, params, steps, inputs, keep, hand_to } = workflow;
  const installed = provenanceOf(file);
  const rows = params.map((param) => [
    param.positional ? `<${param.name}>` : `${param.name}=${param.default}`,
    [param.required && "Required.", param.doc, param.choices && `(${param.choices.join(", ")})`]
      .filter(Boolean)
      .join(" "),
  ]);
  const lines = [
    headline,
    `${name} (${mode}, ${file.source}): ${description}`,
    `File: ${file.path}${installed ? `, installed from ${installed.source}` : ""}`,
    inputs && `Reads: ${inputs.join(", ")}`,
    keep && `Keeps its files in: ${keep}`,
    hand_to && `Hands to: ${hand_to}`,
    rows.length > 0 && `\nParameters\n${indent(table(rows))}`,
    `\nSteps\n${indent(steps.map(describeStep).join("\n"))}`,
  ];
  return shown({ ...workflow, source: file.source, path: file.path, installed }, lines.filter(Boolean).join("\n"));
}
