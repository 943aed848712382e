/** The skills at hand: the project's, the user's, those of Pi's packages, and ours. */
import { existsSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import {
  DefaultPackageManager,
  loadSkills,
  ProjectTrustStore,
  SettingsManager,
  type Skill,
} from "@earendil-works/pi-coding-agent";
import { agentDir, PACKAGE_DIR, readText } from "../../config/paths.ts";
import type { Preferences } from "../../config/settings/table.ts";
import { isWithin } from "../../guard/paths.ts";

export const BUNDLED_DIR = join(PACKAGE_DIR, "prompts/skills");

const MANIFESTS = ["package.json", "pyproject.toml", "requirements.txt", "go.mod", "Cargo.toml", "Gemfile"];

/** Our skills for one kind of project, each with the dependencies that give that kind away. */
const SIGNS: Record<string, string> = {
  "web-ui": "react|vue|svelte|solid-js|@angular/core|next|astro",
  "http-api": "express|fastify|hono|@nestjs/core|fastapi|flask|django|rails|gin-gonic|axum|actix-web",
  migrations: "prisma|drizzle-orm|knex|typeorm|sequelize|alembic|django|rails|gorm|goose|diesel|sqlx",
};

export interface KnownSkill extends Skill {
  origin: "project" | "user" | "bundled" | "catalog";
  /** For a skill of the catalog, the dependency that speaks for it. */
  sign?: string;
}

export interface Library {
  skills: KnownSkill[];
  /** What is wrong with a skill's file, or with a name in the preferences. */
  problems: string[];
}

export interface Place {
  root: string;
  preferences: Preferences;
  /** The chat runs with no sandbox, so it has a project's skills only once the user trusts the project. */
  isChat?: boolean;
  bare?: boolean;
}

/** The names and paths of the skills that the preferences ask for. */
export const wantedBy = (preferences: Preferences): string[] => [
  ...preferences.always_use_skills,
  ...preferences.prefer_skills,
  ...preferences.skill_rules.flatMap(({ use = [], prefer = [] }) => [...use, ...prefer]),
];

export const isAmong = ({ name, filePath, baseDir }: Skill, references: string[]): boolean =>
  references.some((reference) => [name, filePath, baseDir, `${baseDir}/`].includes(reference));

/** Of two skills with one name, the project's beats the user's, which beats ours. Nothing is installed or run. */
export async function loadLibrary({ root, preferences, isChat, bare }: Place): Promise<Library> {
  const folder = agentDir();
  const settingsManager = SettingsManager.create(folder, folder, { projectTrusted: false });
  const resolved = await new DefaultPackageManager({ cwd: folder, agentDir: folder, settingsManager }).resolve(
    async () => "skip",
  );
  const ownFolders = [".gsd/skills", ".agents/skills"].map((path) => join(root, path)).filter(existsSync);
  const isTrusted = !isChat || (ownFolders.length > 0 && new ProjectTrustStore(folder).get(root) === true);
  const wanted = wantedBy(preferences);
  const others = [
    ...(isTrusted ? ownFolders : []),
    ...wanted.filter((path) => isAbsolute(path) && existsSync(path) && (isTrusted || !isWithin(root, path))),
    ...resolved.skills.filter(({ enabled }) => enabled).map(({ path }) => path),
  ];
  const skillPaths = [...(bare ? [] : others), join(BUNDLED_DIR, "general"), join(BUNDLED_DIR, "catalog")];
  const { skills, diagnostics } = loadSkills({ cwd: root, agentDir: folder, skillPaths, includeDefaults: false });
  const manifests = MANIFESTS.map((name) => readText(join(root, name))).join("\n");
  const known = skills.map((skill): KnownSkill => {
    const isIn = (place: string): boolean => isWithin(place, skill.filePath);
    if (isIn(join(BUNDLED_DIR, "general"))) return { ...skill, origin: "bundled" };
    if (!isIn(BUNDLED_DIR)) return { ...skill, origin: ownFolders.some(isIn) ? "project" : "user" };
    const sign = new RegExp(`(?:^|["'/])(${SIGNS[skill.name]})(?![\\w. -]|$)|^(${SIGNS[skill.name]})(?![\\w.-])`, "im");
    return { ...skill, origin: "catalog", sign: sign.exec(manifests)?.slice(1).find(Boolean) };
  });
  const missing = wanted.filter((reference) => !bare && !known.some((skill) => isAmong(skill, [reference])));
  const problems = [
    ...diagnostics.filter(({ type }) => type !== "collision").map(({ path, message }) => `${path}: ${message}`),
    ...missing.map((name) => `The preferences name the skill "${name}", which is not installed. See \`gsd skills\`.`),
  ];
  return { skills: known, problems };
}

/** The skill that a folder or file is, if it is one. */
export const skillAt = (path: string): Skill | undefined =>
  loadSkills({ cwd: path, agentDir: agentDir(), skillPaths: [path], includeDefaults: false }).skills.find(
    ({ filePath }) => filePath === path || filePath === join(path, "SKILL.md"),
  );

/** Whether a model is told of this skill at all. */
export function isOffered(skill: KnownSkill, preferences: Preferences): boolean {
  if (isAmong(skill, preferences.avoid_skills)) return false;
  if (isAmong(skill, wantedBy(preferences))) return true;
  if (skill.origin === "catalog") return skill.sign !== undefined && preferences.skill_discovery === "auto";
  return !skill.disableModelInvocation;
}

export const suggestionsIn = ({ skills }: Library, preferences: Preferences): KnownSkill[] =>
  skills.filter((skill) => skill.sign && !isOffered(skill, preferences) && !isAmong(skill, preferences.avoid_skills));
