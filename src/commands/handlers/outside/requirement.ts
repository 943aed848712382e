import { existsSync } from "node:fs";
import { join } from "node:path";
import { tidyId } from "../../../core/ids.ts";
import { UserError } from "../../../core/stops.ts";
import { clip, oneLine } from "../../../core/text.ts";
import { requireProject } from "../../../git/project.ts";
import { Secrets } from "../../../guard/secrets.ts";
import * as documents from "../../../interview/documents.ts";
import { readRootFile } from "../../../views/folder.ts";
import { saying } from "../../shown.ts";

export const requirement = saying(
  async ({ id, ...given }: documents.RequirementFields & { id?: string }, { cwd, confirm }) => {
    const { root } = requireProject(cwd);
    const secrets = new Secrets(process.env, root);
    const fields = await secrets.redactData(given);
    const read = (): string => readRootFile(root, "REQUIREMENTS.md") ?? documents.NO_REQUIREMENTS;
    const file = ["REQUIREMENTS.md", "requirements.md"].map((name) => join(root, ".gsd", name));
    const write = (text: string): void => documents.rewrite(file.find(existsSync) ?? (file[0] as string), text);
    const heading = new RegExp(`^#+ +\\**${RegExp.escape(tidyId(id ?? ""))}\\b.*(\\n(?!#).*)*`, "im");
    const entry = id && heading.exec(read())?.[0].trimEnd();
    if (id && !entry)
      throw new UserError(`REQUIREMENTS.md has no heading for ${id}. \`gsd requirement\` shows the file.`);
    if (Object.keys(fields).length === 0) return secrets.redact(entry ?? read().trim());
    if (entry) {
      const changed = documents.withFields(entry, fields);
      // These decide what a milestone must prove.
      if (fields.status ?? fields.description ?? fields.owner)
        await confirm(await secrets.redact(`${entry}\n\nbecomes\n\n${changed}`));
      write(read().replace(entry, () => changed));
      return `Changed ${tidyId(id)}.`;
    }
    if (!fields.description?.trim()) throw new UserError('Say what must hold: gsd requirement --description "<text>"');
    const own = documents.nextRequirement(read());
    write(documents.withRequirement(read(), clip(oneLine(fields.description), 60), fields));
    return `Added ${own}.${fields.owner ? "" : ` It is built once it has an owner: gsd requirement ${own} --owner <milestone>`}`;
  },
);
