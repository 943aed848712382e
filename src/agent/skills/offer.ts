/** What a session is told of skills: a line for each, and the whole of those that always apply. */
import { cpSync, lstatSync, readdirSync, realpathSync } from "node:fs";
import { basename, join } from "node:path";
import { stripFrontmatter } from "@earendil-works/pi-coding-agent";
import Type from "typebox";
import { readText } from "../../config/paths.ts";
import type { Preferences } from "../../config/settings/table.ts";
import { wordsOf } from "../../core/memory.ts";
import { isStale } from "../../core/skill-health.ts";
import { clip, oneLine, slug } from "../../core/text.ts";
import { isEnvFile } from "../../guard/env-files.ts";
import { isWithin } from "../../guard/paths.ts";
import { Store } from "../../store/store.ts";
import { fitting, memoryPrompt } from "../recall.ts";
import { promptsOf } from "../templates.ts";
import { type Host, type Kit, kitTool, type Site } from "../toolbox.ts";
import { isAmong, isOffered, type KnownSkill, type Library, loadLibrary, wantedBy } from "./library.ts";

const LINES_CHARS = 1500;
const SUMMARY_CHARS = 160;
const ALWAYS_CHARS = 16_000;
const GUIDE_CHARS = 40_000;
const COPIED_BYTES = 50 << 20;

const prompt = promptsOf<{
  guide: "body" | "folder";
  always: "name" | "guide";
  "always-load": "name";
  prefer: "names";
  rule: "when" | "use" | "prefer" | "avoid";
  rules: "rules";
  "more-summary": "count";
  more: "skills";
  "tool-skill": never;
}>("skills/messages");

/** The bundled skills that a role has a use for. A role that is not named has them all if it may write. */
const BUNDLED_FOR: Record<string, string[]> = { planner: [], reviewer: ["testing", "security"] };

/** A unit can neither read nor run what lies outside its worktree, except in the folder of logs. So it gets a copy. */
function reachableFolder({ name, baseDir, filePath }: KnownSkill, logsDir: string | undefined): string | undefined {
  if (basename(filePath) !== "SKILL.md" || readdirSync(baseDir).length === 1) return undefined;
  if (!logsDir || isWithin(baseDir, logsDir)) return baseDir;
  const copy = join(logsDir, "skills", slug(name));
  let room = COPIED_BYTES;
  const filter = (from: string, to: string): boolean => {
    const [source, held] = [lstatSync(from), lstatSync(to, { throwIfNoEntry: false })];
    room -= source.size;
    if (room < 0 || source.isSymbolicLink() || basename(from) === ".git" || isEnvFile(basename(from))) return false;
    return source.isDirectory() || source.size !== held?.size || source.mtimeMs > held.mtimeMs;
  };
  cpSync(realpathSync(baseDir), copy, { recursive: true, filter });
  return copy;
}

function guideOf(skill: KnownSkill, logsDir: string | undefined): string {
  const body = clip(stripFrontmatter(readText(skill.filePath) ?? "").trim(), GUIDE_CHARS);
  return prompt("guide", { body, folder: reachableFolder(skill, logsDir) });
}

function use(skill: KnownSkill, { store, unit, role, commands }: Host): string {
  store.skillUses.add(skill.name, store.attempts.current(unit)?.id);
  return guideOf(skill, role === "chat" ? undefined : commands.logsDir);
}

const lineOf = ({ name, description }: KnownSkill): string => `${name}: ${clip(oneLine(description), SUMMARY_CHARS)}`;

/** The skills that get no line of their own. */
const moreKit = (skills: KnownSkill[]): Kit => ({
  name: "skills",
  summary: prompt("more-summary", { count: skills.length }),
  open: async (host) => ({
    guide: prompt("more", { skills: fitting(skills.map(lineOf), 8000).join("\n") }),
    tools: [
      kitTool({
        name: "skill",
        description: prompt("tool-skill"),
        schema: Type.Object({ name: Type.String() }),
        async run({ name }) {
          const skill = skills.find((one) => one.name === name);
          if (skill) return use(skill, host);
          const words = wordsOf(name);
          const near = skills.filter((one) => wordsOf(`${one.name} ${one.description}`).some((w) => words.includes(w)));
          return fitting(near.map(lineOf), 8000).join("\n") || memoryPrompt("nothing-found");
        },
      }),
    ],
  }),
});

function lastUses(stateDir: string): Map<string, number> {
  const store = new Store(stateDir);
  try {
    return store.skillUses.lastUsed();
  } finally {
    store.db.close();
  }
}

/** However many skills there are, their lines have a fixed budget. Those that the preferences name get it first. */
export async function skillShelf(site: Site & { bare?: boolean }): Promise<Kit[]> {
  const { project, preferences, role, access, bare } = site;
  const library = await loadLibrary({ root: project.root, preferences, bare, isChat: role === "chat" });
  const isWanted = (skill: KnownSkill): boolean => isAmong(skill, wantedBy(preferences));
  const suits = (skill: KnownSkill): boolean =>
    skill.origin !== "bundled" || isWanted(skill) || (BUNDLED_FOR[role]?.includes(skill.name) ?? access === "write");
  const offered = library.skills.filter((skill) => isOffered(skill, preferences) && suits(skill));
  const used = lastUses(project.stateDir);
  const fresh = offered.filter(
    (skill) => isWanted(skill) || !isStale(used.get(skill.name), preferences.skill_staleness_days, Date.now()),
  );
  const ranked = fresh.toSorted((a, b) => Number(isWanted(b)) - Number(isWanted(a)));
  const lines = new Set(fitting(ranked.map(lineOf), LINES_CHARS));
  const listed = ranked.filter((skill) => isWanted(skill) || lines.has(lineOf(skill)));
  const rest = offered.filter((skill) => !listed.includes(skill));
  const kitOf = (skill: KnownSkill): Kit => ({
    name: skill.name,
    summary: clip(oneLine(skill.description), SUMMARY_CHARS),
    open: async (host) => ({ guide: use(skill, host) }),
  });
  return [...listed.map(kitOf), ...(rest.length > 0 ? [moreKit(rest)] : [])];
}

/** What the preferences say about skills, and the names of the skills that the text holds whole. */
export function skillDirections(
  { skills }: Library,
  preferences: Preferences,
  logsDir: string | undefined,
): { text: string; used: string[] } {
  const offered = skills.filter((skill) => isOffered(skill, preferences));
  const among = (references: string[] = []): KnownSkill[] => offered.filter((skill) => isAmong(skill, references));
  const names = (references?: string[]): string =>
    among(references)
      .map(({ name }) => name)
      .join(", ");
  const always = among(preferences.always_use_skills).map((skill) => ({
    name: skill.name,
    text: prompt("always", { name: skill.name, guide: guideOf(skill, logsDir) }),
  }));
  const whole = fitting(
    always.map(({ text }) => text),
    ALWAYS_CHARS,
  );
  const rules = preferences.skill_rules
    .map((rule) => ({ when: rule.when, use: names(rule.use), prefer: names(rule.prefer), avoid: names(rule.avoid) }))
    .filter((rule) => rule.use || rule.prefer || rule.avoid)
    .map((rule) => prompt("rule", rule));
  const preferred = names(preferences.prefer_skills);
  const parts = [
    ...always.map(({ name, text }) => (whole.includes(text) ? text : prompt("always-load", { name }))),
    preferred && prompt("prefer", { names: preferred }),
    rules.length > 0 && prompt("rules", { rules: rules.join("\n") }),
  ];
  const used = always.filter(({ text }) => whole.includes(text)).map(({ name }) => name);
  return { text: parts.filter(Boolean).join("\n\n"), used };
}
