import { cpSync, existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { Packages } from "../../../agent/packages.ts";
import { isOffered, type KnownSkill, loadLibrary, skillAt, suggestionsIn } from "../../../agent/skills/library.ts";
import { setPreference } from "../../../config/edit.ts";
import { agentDir } from "../../../config/paths.ts";
import { loadPreferences } from "../../../config/preferences.ts";
import { healthOf } from "../../../core/skill-health.ts";
import { UserError } from "../../../core/stops.ts";
import { clip, oneLine, slug, table, tokenCount, unique } from "../../../core/text.ts";
import { findProject } from "../../../git/project.ts";
import { isWithin } from "../../../guard/paths.ts";
import { kitsAt } from "../../../tools/kits.ts";
import { projectAt } from "../../../tools/place.ts";
import { readStore } from "../../open-store.ts";
import { type Shown, showing, shown } from "../../shown.ts";
import { extensions } from "../extensions.ts";

interface Args<Action> {
  action?: Action;
  names?: string[];
  global?: boolean;
}

async function openLibrary(cwd: string) {
  const root = findProject(cwd)?.root ?? cwd;
  const preferences = loadPreferences(root).values;
  return { root, preferences, library: await loadLibrary({ root, preferences }) };
}

const unknown = (name: string, command: string): UserError =>
  new UserError(`There is no skill "${name}". \`gsd ${command}\` lists them.`);

function install(names: string[], known: KnownSkill[], folder: string, cwd: string): string[] {
  const chosen = names.map((name) => {
    const skill = known.find((one) => one.name === name) ?? skillAt(resolve(cwd, name));
    if (!skill)
      throw new UserError(`"${name}" is neither a skill of \`gsd skills\` nor a folder with a valid SKILL.md.`);
    const to = join(folder, slug(skill.name));
    if (existsSync(to)) throw new UserError(`${to} exists already. Delete it first to install ${skill.name} again.`);
    if (isWithin(skill.baseDir, to)) throw new UserError(`${skill.name} cannot be copied into its own folder.`);
    return { skill, to };
  });
  for (const { skill, to } of chosen) {
    const [from, copy] =
      basename(skill.filePath) === "SKILL.md" ? [skill.baseDir, to] : [skill.filePath, join(to, "SKILL.md")];
    cpSync(from, copy, { recursive: true, filter: (path) => basename(path) !== ".git" });
  }
  return chosen.map(({ skill, to }) => `Installed ${skill.name} in ${to}.`);
}

export const skills = showing(
  async ({ action = "list", names, global }: Args<"list" | "suggest" | "install">, { cwd }) => {
    const { root, preferences, library } = await openLibrary(cwd);
    const suggested = suggestionsIn(library, preferences);
    const stateOf = (skill: KnownSkill): string => {
      if (suggested.includes(skill)) return `suggested (${skill.sign})`;
      return isOffered(skill, preferences) ? "offered" : skill.origin === "catalog" ? "not installed" : "hidden";
    };
    const listing = (some: KnownSkill[], notes: string[]): Shown => {
      const all = some.map((skill) => ({
        name: skill.name,
        description: skill.description,
        origin: skill.origin,
        state: stateOf(skill),
        path: skill.filePath,
      }));
      const rows = all.map(({ name, origin, state, description }) => [
        name,
        origin,
        state,
        clip(oneLine(description), 80),
      ]);
      return shown({ skills: all, notes }, [table(rows), ...notes].filter(Boolean).join("\n"));
    };
    if (action === "list") return listing(library.skills, library.problems);
    const wanted = (action === "install" && names) || suggested.map(({ name }) => name);
    if (wanted.length === 0)
      return listing([], ["Nothing to suggest for this project. `gsd skills` lists all skills."]);
    if (action === "suggest") return listing(suggested, ["`gsd skills install` installs them."]);
    return listing(
      [],
      install(wanted, library.skills, global ? join(agentDir(), "skills") : join(root, ".gsd/skills"), cwd),
    );
  },
);

const percent = (share: number | undefined): string => (share === undefined ? "-" : `${Math.round(share * 100)}%`);
const day = (at: number | undefined): string => (at ? new Date(at).toLocaleDateString("sv") : "never");

type HealthArgs = { name?: string; declining?: boolean; stale?: number };

export const skillHealth = showing(async ({ name, declining, stale }: HealthArgs, { cwd }) => {
  const { preferences, library } = await openLibrary(cwd);
  const uses = Map.groupBy((await readStore(cwd)).store.skillUses.all(), ({ skill }) => skill);
  const installed = library.skills.filter((skill) => skill.origin !== "catalog" || isOffered(skill, preferences));
  const names = unique([...installed.map((skill) => skill.name), ...uses.keys()]);
  if (name && !names.includes(name)) throw unknown(name, "skill-health");
  const days = stale ?? preferences.skill_staleness_days;
  const all = (name ? [name] : names)
    .map((one) => ({ name: one, ...healthOf(uses.get(one) ?? [], days, Date.now()) }))
    .filter((one) => (!declining || one.isDeclining) && (!stale || one.isStale || one.uses === 0))
    .map((one) => ({ ...one, latest: name ? (uses.get(name) ?? []).slice(-10) : [] }));
  const rows = all.map(({ name, uses, successRate, tokens, tokenTrend, lastUsedAt, isDeclining, isStale }) => [
    name,
    String(uses),
    percent(successRate),
    tokens === undefined ? "-" : tokenCount(tokens),
    `${(tokenTrend ?? 0) > 0 ? "+" : ""}${percent(tokenTrend)}`,
    day(lastUsedAt),
    [isDeclining && "declining", isStale && "stale"].filter(Boolean).join(", "),
  ]);
  const latest = all.flatMap((one) => one.latest.map((use) => [day(use.at), use.unitId ?? "chat", use.outcome ?? ""]));
  const head = ["Skill", "Uses", "Accepted", "A session", "Trend", "Last used", ""];
  return shown(all, rows.length > 0 ? `${table([head, ...rows])}\n\n${table(latest)}`.trim() : "There are none.");
});

export const surface = showing(async (args: Args<"list" | "hide" | "show" | "reset">, context) => {
  const { action = "list", names: given = [], global } = args;
  const { root, preferences, library } = await openLibrary(context.cwd);
  const project = projectAt(context.cwd);
  const offeredWith = async (avoid_skills: string[]) =>
    kitsAt({ project, preferences: { ...preferences, avoid_skills }, role: "worker", access: "write" });
  const notes: string[] = [];
  const known = [...(await offeredWith([])), ...library.skills]
    .map(({ name }) => name)
    .concat(preferences.avoid_skills);
  const names = given.filter((name) => known.includes(name));
  const others = given.filter((name) => !known.includes(name));
  const ids = (await new Packages(root).list()).map(({ id }) => id);
  const stranger = others.find((name) => !ids.includes(name));
  if (stranger) throw unknown(stranger, "surface");
  if (action === "hide" || action === "show") {
    if (given.length === 0) throw new UserError(`Say which: gsd surface ${action} <name>`);
    for (const subject of others) {
      notes.push((await extensions.run({ action: action === "hide" ? "disable" : "enable", subject }, context)).text);
    }
  }
  if (action === "reset" || (action !== "list" && names.length > 0)) {
    const own = (global ? loadPreferences(undefined).values : loadPreferences(root).ofProject).avoid_skills ?? [];
    const kept =
      action === "hide" ? unique([...own, ...names]) : own.filter((one) => action === "show" && !names.includes(one));
    notes.push(
      `Changed ${setPreference(global ? "global" : { root }, "avoid_skills", kept.length > 0 ? kept : undefined)}.`,
    );
  }
  const hidden = loadPreferences(root).values.avoid_skills;
  if (action === "show" && names.some((name) => hidden.includes(name))) {
    notes.push(
      `It stays hidden by the ${global ? "project's" : "global"} preferences: try ${global ? "without" : "with"} --global.`,
    );
  }
  const offered = (await offeredWith(hidden)).map(({ name, summary }) => ({ name, summary }));
  const installed = (await new Packages(root).list()).map(({ id, enabled }) => ({ id, enabled }));
  const rows = [
    ...offered.map(({ name, summary }) => [name, summary]),
    ...hidden.map((name) => [name, "(hidden)"]),
    ...installed.map(({ id, enabled }) => [id, enabled ? "An extension of the chat" : "(disabled)"]),
  ];
  return shown({ offered, hidden, extensions: installed, notes }, [table(rows), ...notes].join("\n"));
});
