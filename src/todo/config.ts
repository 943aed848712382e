/** The `.gtdrc` files: where they are, what they may hold, and how they merge. */
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, posix, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { cosmiconfig, getDefaultSearchPlaces, type Loader } from "cosmiconfig";
import { closest, distance } from "fastest-levenshtein";
import JSON5 from "json5";
import Type, { type Static } from "typebox";
import { Errors } from "typebox/schema";
import { parse as parseYaml } from "yaml";
import { discover } from "../checks/discover.ts";
import type { Preferences } from "../config/settings/table.ts";
import { UserError } from "../core/stops.ts";
import { messageOf } from "../core/text.ts";

const DEFAULTS = { file: "TODO.md", testRetries: 10, agentInactivityTimeout: 300 };

const text = (description: string) => Type.String({ description, minLength: 1 });
const SCHEMA = Type.Partial(
  Type.Object({
    $schema: text("Lets an editor check and complete this file."),
    file: text("The plan, relative to the top of the repository. Default: TODO.md."),
    modelPlan: text("The model that plans, as provider/id."),
    modelBuild: text("The model that builds, as provider/id."),
    modelCommit: text("The model that answers commitPrompt, as provider/id."),
    testCmd: Type.String({ description: "Must pass before an item is ticked. Empty: no tests. Default: npm test." }),
    testRetries: Type.Integer({ minimum: 0, description: "How often failing work goes back. Default: 10." }),
    commitPrompt: text("Has a model write the commit messages. {{diff}} stands for the change."),
    agentInactivityTimeout: Type.Number({ minimum: 0, description: "In seconds; 0 for never. Default: 300." }),
  }),
);

export type Config = typeof DEFAULTS & Static<typeof SCHEMA>;

const PLACES = [
  ...getDefaultSearchPlaces("gtd"),
  ...[".gtdrc", "gtd.config"].flatMap((name) => [`${name}.cts`, `${name}.mts`]),
];

/** A manifest counts only for its `gtd` key, so it is not among these. */
export const isConfigFile = (path: string): boolean =>
  PLACES.some((place) => place !== "package.json" && `/${path}`.endsWith(`/${place}`));

const json: Loader = (_, content) => JSON5.parse(content);
const yaml: Loader = (_, content) => parseYaml(content.replace(/\r\n?/g, "\n").replaceAll("\u00a0", " ")) ?? undefined;
// Node reads TypeScript by itself, where cosmiconfig would ask for a compiler.
const script: Loader = async (path) => (await import(pathToFileURL(path).href)).default;
const LOADERS: Record<string, Loader> = {
  ...Object.fromEntries(["js", "cjs", "mjs", "ts", "cts", "mts"].map((extension) => [`.${extension}`, script])),
  ".json": json,
  ".yaml": yaml,
  ".yml": yaml,
  noExt: (path, content) => (/^\s*[{/]/.test(content) ? json : yaml)(path, content),
};

const configHome = (): string => resolve(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"));

function checked(path: string, given: unknown, warnings: string[]): Partial<Config> {
  const refuse = (problem: string): UserError => new UserError(`${path}: ${problem} Correct that file.`);
  if (typeof given !== "object" || Array.isArray(given)) throw refuse("It must hold keys and values.");
  const values = Object.fromEntries(Object.entries(given ?? {}).filter(([, value]) => (value ?? null) !== null));
  const [, [error]] = Errors(SCHEMA, values);
  if (error) throw refuse(`${error.instancePath.slice(1)} ${error.message}.`);
  for (const key of Object.keys(values).filter((name) => !Object.hasOwn(SCHEMA.properties, name))) {
    const nearest = closest(key, Object.keys(SCHEMA.properties));
    if (/^test/i.test(key) || distance(key.toLowerCase(), nearest.toLowerCase()) <= nearest.length / 3) {
      throw refuse(`There is no key "${key}". Did you mean "${nearest}"?`);
    }
    warnings.push(`${path}: the key "${key}" is unknown and has no effect.`);
  }
  if (typeof values.file !== "string") return values;
  const file = posix.normalize(values.file.replaceAll("\\", "/"));
  if (/^(\/|\.\.?(\/|$)|\.(git|gsd)\/)|\/$|\p{Cc}/iu.test(file)) {
    throw refuse("file must be a relative path to a file in the repository, outside .git and .gsd.");
  }
  return { ...values, file };
}

/** The nearest of the project's files, over the user's three. Each key comes from the first file that has it. */
export async function loadConfig(cwd: string): Promise<{ config: Config; warnings: string[] }> {
  const search = async (folder: string) => {
    try {
      return await cosmiconfig("gtd", { searchPlaces: PLACES, loaders: LOADERS }).search(folder);
    } catch (error) {
      const { filepath = folder } = error as { filepath?: string };
      throw new UserError(
        `${filepath} cannot be read as UTF-8 settings: ${messageOf(error).trim()}\nCorrect that file.`,
      );
    }
  };
  const own = [join(configHome(), "gtd"), configHome(), homedir()];
  const nearest = async (folder: string): ReturnType<typeof search> =>
    own.includes(folder)
      ? null
      : ((await search(folder)) ?? (basename(folder) === "" ? null : nearest(dirname(folder))));
  const found = await Promise.all([nearest(resolve(cwd)), ...own.map(search)]);
  const warnings: string[] = [];
  const layers = found.toReversed().map((result) => result && checked(result.filepath, result.config, warnings));
  return { config: Object.assign({ ...DEFAULTS }, ...layers), warnings };
}

export function overridesOf(config: Config): Partial<Preferences> {
  const { modelPlan, modelBuild, modelCommit, agentInactivityTimeout } = config;
  return {
    ...(modelPlan && { "models.planning": modelPlan }),
    ...(modelBuild && { "models.execution": modelBuild }),
    ...(modelCommit && { "models.completion": modelCommit }),
    // Three weeks is about the longest that a timer can wait.
    "auto_supervisor.idle_timeout_minutes": Math.min(agentInactivityTimeout / 60 || Infinity, 21 * 24 * 60),
  };
}

export function initConfig(cwd: string, { global, dryRun }: { global?: boolean; dryRun?: boolean }): string {
  const folder = global ? join(configHome(), "gtd") : cwd;
  const existing = PLACES.filter(isConfigFile).find((place) => existsSync(join(folder, place)));
  if (existing) return `${join(folder, existing)} exists already, and is left as it is.`;
  const [file, schemaName] = [join(folder, ".gtdrc.json"), ".gtdrc.schema.json"];
  if (dryRun) return `Would write ${file}, and ${schemaName} beside it.`;
  const schema = { $schema: "http://json-schema.org/draft-07/schema#", ...SCHEMA, additionalProperties: false };
  const checks = existsSync(join(folder, "package.json")) ? [] : discover(folder).checks;
  const example = {
    $schema: `./${schemaName}`,
    ...DEFAULTS,
    testCmd: global ? undefined : checks.join(" && ") || "npm test",
  };
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, schemaName), `${JSON.stringify(schema, null, 2)}\n`);
  writeFileSync(file, `${JSON.stringify(example, null, 2)}\n`);
  return `Wrote ${file}. The schema beside it describes every key.`;
}
