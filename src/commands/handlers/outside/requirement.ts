import { existsSync } from "node:fs";
import { join } from "node:path";
import { replaceFile } from "../../../config/edit.ts";
import { nextId, tidyId } from "../../../core/ids.ts";
import { UserError } from "../../../core/stops.ts";
import { clip, oneLine } from "../../../core/text.ts";
import { requireProject } from "../../../git/project.ts";
import { Secrets } from "../../../guard/secrets.ts";
import { underHeading } from "../../../interview/documents.ts";
import { readRootFile } from "../../../views/folder.ts";
import { said } from "../../said.ts";

const LABELS = {
  ...{ class: "Class", status: "Status", description: "Description", why: "Why it matters", source: "Source" },
  ...{ owner: "Primary owning slice", validation: "Validation", notes: "Notes" },
};
type Fields = Partial<Record<keyof typeof LABELS, string>>;

function withFields(entry: string, fields: Fields): string {
  return Object.entries(fields).reduce((text, [name, value]) => {
    const label = LABELS[name as keyof Fields];
    const [old, line] = [new RegExp(`^[-*+] +\\**${label}\\**:.*`, "im"), `- ${label}: ${oneLine(value)}`];
    return old.test(text) ? text.replace(old, () => line) : `${text}\n${line}`;
  }, entry);
}

export const requirement = said(async ({ id, ...given }: Fields & { id?: string }, { cwd, confirm }) => {
  const { root } = requireProject(cwd);
  const secrets = new Secrets(process.env, root);
  const fields = await secrets.redactData(given);
  const read = (): string => readRootFile(root, "REQUIREMENTS.md") ?? "# Requirements\n";
  const file = ["REQUIREMENTS.md", "requirements.md"].map((name) => join(root, ".gsd", name));
  const write = (text: string): void => replaceFile(file.find(existsSync) ?? (file[0] as string), text);
  const heading = new RegExp(`^#+ +\\**${RegExp.escape(tidyId(id ?? ""))}\\b.*(\\n(?!#).*)*`, "im");
  const entry = id && heading.exec(read())?.[0].trimEnd();
  if (id && !entry)
    throw new UserError(`REQUIREMENTS.md has no heading for ${id}. \`gsd requirement\` shows the file.`);
  if (Object.keys(fields).length === 0) return secrets.redact(entry ?? read().trim());
  if (entry) {
    const changed = withFields(entry, fields);
    // These decide what a milestone must prove.
    if (fields.status ?? fields.description ?? fields.owner)
      await confirm(await secrets.redact(`${entry}\n\nbecomes\n\n${changed}`));
    write(read().replace(entry, () => changed));
    return `Changed ${tidyId(id)}.`;
  }
  if (!fields.description?.trim()) throw new UserError('Say what must hold: gsd requirement --description "<text>"');
  const own = nextId("R", read().match(/\bR\d+\b/g) ?? [], 3);
  const { status = "active", owner } = fields;
  const block = withFields(`### ${own} — ${clip(oneLine(fields.description), 60)}\n`, { status, ...fields });
  write(underHeading(read(), { active: "Active", deferred: "Deferred" }[status] ?? "Out of Scope", block));
  return `Added ${own}.${owner ? "" : ` It is built once it has an owner: gsd requirement ${own} --owner <milestone>`}`;
});
