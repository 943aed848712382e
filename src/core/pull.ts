/** A milestone as a pull request. */
import { deliveryMessage, UNIT_TRAILER } from "./commit-message.ts";
import type { Milestone } from "./model.ts";
import { clip, firstLine, oneLine, unique } from "./text.ts";
import { currentReview, declaredChanges, proofTable } from "./verdicts.ts";

/** GitHub takes 65,536 characters. */
const TABLE_CHARS = 50_000;

/** One line of markdown that shows as it is: no markup, no mention, and no reference that closes an issue. */
export const literal = (text: string, length = 300): string =>
  clip(oneLine(text), length)
    .replace(/[\\|<>[\]*_`&~$]/g, "\\$&")
    .replace(/[@#](?=\w)|\bGH-(?=\d)|\/(?=issues\/\d)/gi, "$&&#8203;");

export function pullTitle(milestone: Milestone, type: string | undefined): string {
  const landed = milestone.tasks.filter(({ status }) => status === "landed");
  return firstLine(deliveryMessage(milestone, landed, type));
}

/** The proof table. `clean` sees each text of a user or a model before it is cut or escaped. */
export function pullBody(milestone: Milestone, commit: string, clean: (text: string) => string): string {
  const { id, title, tasks, kind, baseline, status } = milestone;
  const cell = (text: string): string => literal(clean(text));
  const review = currentReview(milestone);
  const isJudged = review || status === "delivered";
  const rows =
    kind === "quick"
      ? tasks.map((task) => [task.id, task.title, task.proof?.level ?? "not done", task.check, task.proof?.note ?? ""])
      : proofTable([milestone]).rows.map(({ criterion, status: verdict, witnesses, evidence }) => [
          criterion.id,
          `${criterion.removed ? "No longer: " : ""}${criterion.text}`,
          isJudged ? verdict : "not judged yet",
          unique(witnesses.map(({ task }) => task.check)).join("; "),
          evidence,
        ]);
  const counts = [...Map.groupBy(rows, (row) => row[2])].map(([verdict, { length }]) => `${length} ${verdict}`);
  let room = TABLE_CHARS;
  const lines = rows
    .map((row) => `| ${row.map(cell).join(" | ")} |`)
    .filter((line) => {
      room -= line.length + 1;
      return room > 0;
    });
  const notes = [
    ...tasks.flatMap((task) => (task.status === "dropped" ? `${task.id} was dropped: ${task.dropReason}` : [])),
    ...tasks.flatMap((task) =>
      task.proof?.level === "unverified" ? `${task.id} is unverified: ${task.proof.note}` : [],
    ),
    ...declaredChanges(tasks),
    ...Object.keys(baseline?.known ?? {}).map((command) => `This check is known to fail: ${command}`),
    ...(review?.measured ?? []),
    ...(review?.findings ?? []).map((finding) => `Left open by the review: ${finding}`),
    ...milestone.assumptions.map((text) => `Assumed: ${text}`),
  ];
  const shown = notes.length > 20 ? [...notes.slice(0, 20), `and ${notes.length - 20} more`] : notes;
  return [
    `## ${id}: ${cell(title)}`,
    `At ${commit}: ${counts.join(", ") || "nothing planned yet"}.`,
    ["| | Criterion | Status | Checks | Evidence |", "|---|---|---|---|---|", ...lines].join("\n"),
    lines.length < rows.length && `${rows.length - lines.length} more do not fit here. \`gsd verify\` shows all.`,
    "*Proven*: a check failed before the work and passes now, and a reviewing model agrees. *Reviewed*: that model's judgement alone.",
    shown.length > 0 && `### Worth a look\n\n${shown.map((note) => `- ${cell(note)}`).join("\n")}`,
    `${UNIT_TRAILER}: ${id}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}
