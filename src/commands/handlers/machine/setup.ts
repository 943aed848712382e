import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { UserError } from "../../../core/stops.ts";
import { indent, table, unique } from "../../../core/text.ts";
import { requireProject } from "../../../git/project.ts";
import { detect } from "../../../setup/detect.ts";
import { listBackups, pruneBackups } from "../../../setup/install/backups.ts";
import { COMPONENTS, type Component, type Wishes } from "../../../setup/install/components.ts";
import {
  applyPlan,
  exactText,
  installed,
  planChanges,
  readManifest,
  writeFiles,
} from "../../../setup/install/manifest.ts";
import type { Item } from "../../../setup/install/parts.ts";
import { bugReport } from "../../../setup/report.ts";
import { didYouMean } from "../../arguments.ts";
import type { Context } from "../../command.ts";
import { type Shown, showing, shown } from "../../shown.ts";
import { setup as wizard } from "../settings/providers.ts";

interface Args {
  target?: string;
  names?: string[];
  step?: "provider" | "model" | "keys";
  with?: string;
  without?: string;
  profile?: string;
  project?: boolean;
  keep?: number;
  dryRun?: boolean;
  yes?: boolean;
}

const ONLY_PLAN = "Nothing was changed. This is only the plan, which --yes carries out.";
const doneWith = (backup?: string): string => `Done.${backup ? ` The files as they were are in ${backup}.` : ""}`;

/** In the manifest, a component in a project is `<name>@<root>`. */
function componentOf(id: string): { component: Component; root?: string } {
  const [name = "", root] = id.split(/@(.*)/s);
  const known = Object.keys(COMPONENTS);
  if (!known.includes(name)) {
    throw new UserError(`Set-up has nothing called "${name}".${didYouMean(name, known)} It has ${known.join(", ")}.`);
  }
  const component = COMPONENTS[name] as Component;
  if (root && !component.hasProjectForm) throw new UserError(`${name} is for the whole machine. Leave out --project.`);
  return { component, root };
}

async function install(args: Args, context: Context): Promise<Shown> {
  const { target = "install", names = [], profile, dryRun } = args;
  const suffix = args.project ? `@${requireProject(context.cwd).root}` : "";
  const ids = (...lists: (string | undefined)[]): string[] =>
    lists.flatMap((list) => list?.match(/[^,\s]+/g) ?? []).map((name) => name + suffix);
  const isAll = names.length === 0 && (target === "install" || target === "uninstall");
  const present = installed();
  const named = isAll ? present.filter((id) => id.endsWith(suffix)) : ids(...names);
  const asked = target === "uninstall" ? [] : ids(args.with, profile && "profile", target === "install" ? "" : target);
  const off = [...ids(args.without), ...(target === "uninstall" ? named : [])];
  if (target === "uninstall" && (args.with || args.without)) {
    throw new UserError("Name what is to go, as in `gsd setup uninstall agents`. It takes no --with or --without.");
  }
  const both = asked.find((id) => off.includes(id));
  if (both) throw new UserError(`${both} cannot be both installed and left out. Choose one.`);
  const defaults = Object.keys(COMPONENTS).filter((name) => COMPONENTS[name]?.isDefault);
  const { declined } = readManifest();
  const usual = isAll && target === "install" && !suffix ? defaults.filter((name) => !declined.includes(name)) : [];

  const detected = isAll && target === "install" ? await detect() : [];
  const found = table(detected.map(({ name, found: where, remedy }) => [name, where ?? `missing: ${remedy}`]));
  const notes: string[] = [];
  const wishes: Wishes = { cwd: context.cwd, profile, note: (text) => notes.push(text) };
  const wanted: Record<string, Item[]> = {};
  for (const id of unique([...usual, ...named, ...asked, ...off])) {
    const { component, root } = componentOf(id);
    const isOff = off.includes(id) || (root !== undefined && !existsSync(root));
    wanted[id] = isOff ? [] : await component.items({ ...wishes, root });
  }
  const extras = Object.entries(COMPONENTS).filter(([name]) => found && !(name in wanted));
  if (extras.length > 0)
    notes.push(`More, with --with:\n${indent(table(extras.map(([name, { summary }]) => [name, summary])))}`);
  const plan = planChanges(wanted);
  const isReset = isAll && target === "uninstall" && !suffix;
  plan.next.declined = defaults.filter(
    (name) => !isReset && (name in wanted ? off.includes(name) : declined.includes(name)),
  );

  const { steps, writes } = plan;
  const why = { keep: "(you edited it)", replace: "(uninstalling restores yours)" } as Record<string, string>;
  const listing = table(steps.map(({ action, path, part = "" }) => [action, `${path}  ${part} ${why[action] ?? ""}`]));
  const isAsked = writes.length > 0 && !dryRun;
  const isLast = plan.next.entries.length + plan.next.declined.length === 0 && listBackups().length > 0;
  if (isAsked) await context.confirm(`${found}\n\n${listing}${isLast ? "\nThe backups go too." : ""}`.trim());
  const activate = (isOn: boolean): void => {
    for (const id of unique(steps.map(({ component }) => component))) {
      if (isAsked && off.includes(id) !== isOn) componentOf(id).component.activate?.(isOn, wishes);
    }
  };
  activate(false);
  const backup = dryRun ? undefined : applyPlan(plan);
  activate(true);
  const idle = target === "uninstall" ? "There is nothing to remove." : "Everything is up to date.";
  const outcome = writes.length === 0 ? idle : dryRun ? ONLY_PLAN : doneWith(backup);
  return shown(
    { applied: isAsked, detected, steps, backup, notes, installed: installed() },
    [!isAsked && found, !isAsked && listing, ...notes, outcome].filter(Boolean).join("\n\n"),
  );
}

/** The files that it replaces become a backup in their turn. */
async function restore(given: string | undefined, dryRun: boolean | undefined, context: Context): Promise<Shown> {
  const chosen = listBackups().findLast(({ id }) => given === undefined || id === basename(given));
  if (!chosen) throw new UserError("There is no such backup. `gsd setup backups` lists them.");
  const writes = chosen.files
    .map((path) => ({ path, before: exactText(path), after: exactText(join(chosen.folder, path)) }))
    .filter(({ before, after }) => before !== after);
  const files = writes.map(({ path }) => path);
  const listing = `From ${chosen.id}:\n${table(files.map((path) => ["restore", path]))}`;
  if (writes.length === 0) return shown({ applied: false, files }, "Nothing differs from it.");
  if (dryRun) return shown({ applied: false, files }, `${listing}\n\n${ONLY_PLAN}`);
  await context.confirm(listing);
  const backup = writeFiles(writes.map((write) => ({ ...write, mode: 0o600 })));
  return shown({ applied: true, files, backup }, doneWith(backup));
}

function backups({ names: [action = "list", id] = [], keep, dryRun }: Args, context: Context): Shown | Promise<Shown> {
  if (action === "restore") return restore(id, dryRun, context);
  if (action !== "list" && action !== "prune") throw new UserError("`gsd setup backups` takes list, prune or restore.");
  if (action === "prune" && !dryRun) pruneBackups(keep);
  const all = listBackups();
  const text = all.map(({ folder, files }) => `${folder}\n${indent(files.join("\n"))}`).join("\n");
  return shown({ backups: all }, text || "There are no backups.");
}

export const setup = showing(async (args: Args, context) => {
  if (args.target === "backups") return backups(args, context);
  if (args.target === "report") {
    const report = await bugReport(context.cwd);
    return shown({ report }, report);
  }
  const isBare = Object.keys(args).length === 0;
  if (!args.step && !(isBare && context.isAttended)) return install(isBare ? { dryRun: true } : args, context);
  const result = await wizard.run(args, context);
  const next = isBare ? "\n`gsd setup install` adds rules, agents and a routing profile." : "";
  return shown(result, wizard.render(result) + next);
});
