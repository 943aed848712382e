import { resolve } from "node:path";
import { type Extension, loadExtension, Packages, type Provided } from "../../agent/packages.ts";
import { EXIT, UserError } from "../../core/stops.ts";
import { indent, listed, table } from "../../core/text.ts";
import * as manage from "../../extensions/manage.ts";
import { findProject } from "../../git/project.ts";
import { type Shown, said, showing, shown } from "../shown.ts";

interface Args {
  action?: "list" | "enable" | "disable" | "info" | "install" | "uninstall" | "update" | "validate";
  subject?: string;
  local?: boolean;
}

const RESTART = "It takes effect in the next chat or run.";
const NONE = "No extension is installed. Add one with `gsd extensions install <package>`.";

const rowOf = ({ id, version = "", enabled, scope, source, folder }: Extension): string[] =>
  [id, version, enabled ? "enabled" : "disabled", `[${scope}]`, source?.includes(":") ? source : folder].map(String);

const describe = (provides: Partial<Provided> = {}): string[] =>
  Object.entries(provides).flatMap(([kind, names]) => (names.length > 0 ? `${kind}: ${listed(names, 30)}` : []));

async function validate(packages: Packages, path: string): Promise<Shown> {
  const { problems, provides } = await manage.validateExtension(packages, path);
  const value = { valid: problems.length === 0, problems, provides };
  if (value.valid) return shown(value, [`${path} is valid.`, ...describe(provides)].join("\n"));
  return shown(value, `${path} is not valid:\n${indent(problems.join("\n"))}`, EXIT.error);
}

async function info(extension: Extension): Promise<Shown> {
  const { enabled, files, description, folder } = extension;
  const problems: string[] = [];
  // The code of one that is disabled is not run.
  const provides = enabled ? await loadExtension(files, (why) => problems.push(why)) : undefined;
  const lines = [rowOf(extension).join("  "), description, folder, ...describe(provides), ...problems];
  return shown({ ...extension, provides, problems }, lines.filter(Boolean).join("\n"));
}

export const extensions = showing(async ({ action = "list", subject = "", local = false }: Args, { cwd }) => {
  const packages = new Packages(findProject(cwd)?.root ?? cwd);
  const named = (): Promise<Extension> => manage.findExtension(packages, subject);
  if (!subject && action !== "list" && action !== "update") {
    const what = action === "install" ? "a source" : action === "validate" ? "a path" : "an id";
    throw new UserError(`extensions ${action} needs ${what}.`);
  }
  switch (action) {
    case "list": {
      const all = await packages.list();
      return shown(all, table(all.map(rowOf)) || NONE);
    }
    case "update": {
      const lines = await manage.updateExtensions(packages, subject ? [await named()] : await packages.list());
      return said(lines.join("\n") || NONE);
    }
    case "validate":
      return validate(packages, resolve(cwd, subject));
    case "install": {
      const added = await manage.installExtension(packages, manage.sourceOf(subject, cwd), local);
      const rows = table(added.map(rowOf));
      return shown(added, rows ? `${rows}\n${RESTART}` : `${subject} is installed, and brings no new extension.`);
    }
    case "info":
      return info(await named());
    case "uninstall": {
      const extension = await named();
      const needing = listed(await manage.uninstallExtension(packages, extension));
      return said(`Removed ${extension.id}.${needing && ` These still need it: ${needing}.`}`);
    }
    default: {
      await packages.setEnabled(await named(), action === "enable");
      const { id, enabled } = await named();
      if (enabled === (action === "enable")) return said(`${id} is ${action}d. ${RESTART}`);
      throw new UserError(`${id} cannot be ${action}d, as it is a package of one file. Uninstall it instead.`);
    }
  }
});
