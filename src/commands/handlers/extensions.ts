import { resolve } from "node:path";
import { type Extension, loadExtension, Packages, type Provided } from "../../agent/packages.ts";
import { EXIT, UserError } from "../../core/stops.ts";
import { indent, listed, table } from "../../core/text.ts";
import {
  findExtension,
  installExtension,
  sourceOf,
  uninstallExtension,
  updateExtensions,
  validateExtension,
} from "../../extensions/manage.ts";
import { findProject } from "../../git/project.ts";
import { type Context, handler } from "../command.ts";
import { said, shown } from "../shown.ts";

interface Args {
  action?: "list" | "enable" | "disable" | "info" | "install" | "uninstall" | "update" | "validate";
  subject?: string;
  local?: boolean;
}

const RESTART = "It takes effect in the next chat or run.";

const rowOf = ({ id, version = "", enabled, scope, source, folder }: Extension): string[] =>
  [id, version, enabled ? "enabled" : "disabled", `[${scope}]`, source ?? folder].map(String);

const describe = (provides: Provided): string[] =>
  Object.entries(provides).flatMap(([kind, names]) => (names.length > 0 ? `${kind}: ${listed(names, 30)}` : []));

export const extensions = handler({
  async run({ action = "list", subject = "", local = false }: Args, { cwd }: Context) {
    const packages = new Packages(findProject(cwd)?.root ?? cwd);
    if (action === "list") {
      const all = await packages.list();
      return shown(
        all,
        table(all.map(rowOf)) || "No extension is installed. Add one with `gsd extensions install <package>`.",
      );
    }
    if (action === "update") {
      const wanted = subject ? [await findExtension(packages, subject)] : await packages.list();
      return said((await updateExtensions(packages, wanted)).join("\n") || "No extension is installed.");
    }
    if (!subject)
      throw new UserError(
        `extensions ${action} needs ${{ install: "a source", validate: "a path" }[action as string] ?? "an id"}.`,
      );
    if (action === "validate") {
      const { problems, provides } = await validateExtension(packages, resolve(cwd, subject));
      const text =
        problems.length > 0
          ? `${subject} is not valid:\n${indent(problems.join("\n"))}`
          : [`${subject} is valid.`, ...describe(provides)].join("\n");
      return shown(
        { valid: problems.length === 0, problems, provides },
        text,
        problems.length > 0 ? EXIT.error : EXIT.done,
      );
    }
    if (action === "install") {
      if (local && !packages.isTrusted)
        throw new UserError("This project is not trusted with extensions. Start `gsd` here and type /trust first.");
      const added = await installExtension(packages, sourceOf(subject, cwd), local);
      return shown(
        added,
        added.length > 0
          ? `${table(added.map(rowOf))}\n${RESTART}`
          : `${subject} is installed, and brings no new extension.`,
      );
    }
    const extension = await findExtension(packages, subject);
    if (action === "info") {
      const problems: string[] = [];
      // The code of one that is disabled is not run.
      const provides = extension.enabled
        ? await loadExtension(extension.files, (why) => problems.push(why))
        : undefined;
      const lines = [
        rowOf(extension).join("  "),
        extension.description,
        extension.folder,
        ...(provides ? describe(provides) : []),
        ...problems,
      ];
      return shown({ ...extension, provides, problems }, lines.filter(Boolean).join("\n"));
    }
    if (action === "uninstall") {
      const needing = await uninstallExtension(packages, extension);
      return said(`Removed ${extension.id}.${needing.length > 0 ? ` These still need it: ${listed(needing)}.` : ""}`);
    }
    await packages.setEnabled(extension, action === "enable");
    if ((await findExtension(packages, subject)).enabled !== (action === "enable")) {
      throw new UserError(
        `${extension.id} cannot be ${action}d, as it is a package of one file. Uninstall it instead.`,
      );
    }
    return said(`${extension.id} is ${action}d. ${RESTART}`);
  },
  render: ({ text }) => text,
  exitCode: ({ exitCode }) => exitCode,
});
