import { parseDocument } from "yaml";
import { setPreference } from "../../../config/edit.ts";
import { type LoadedPreferences, loadPreferences, type Origin } from "../../../config/preferences.ts";
import { SETTINGS, type SettingKey } from "../../../config/settings/table.ts";
import { UserError } from "../../../core/stops.ts";
import { clip, table } from "../../../core/text.ts";
import { findProject } from "../../../git/project.ts";
import { didYouMean } from "../../arguments.ts";
import { type Context, type Handler, handler } from "../../command.ts";

interface Entry {
  key: SettingKey;
  value: unknown;
  origin: Origin;
  /** The file that was just written. */
  written?: string;
}

const KEYS = Object.keys(SETTINGS) as SettingKey[];

const load = (cwd: string): LoadedPreferences => loadPreferences(findProject(cwd)?.root ?? cwd);
const entryOf = ({ values, origins }: LoadedPreferences, key: SettingKey): Entry => ({
  key,
  value: values[key],
  origin: origins[key],
});
const shown = (value: unknown): string =>
  value === undefined ? "unset" : typeof value === "string" ? value : JSON.stringify(value);
const placeOf = (origin: Origin): string => (typeof origin === "string" ? origin : `${origin.file}:${origin.line}`);

function renderEntry({ key, value, origin, written }: Entry): string {
  const isHidden = written && typeof origin !== "string" && origin.file !== written;
  return `${key}: ${shown(value)} (${placeOf(origin)})${isHidden ? `\nThat comes before what was just written to ${written}.` : ""}`;
}

function write(cwd: string, isGlobal: boolean | undefined, key: SettingKey, value: unknown): Entry {
  const root = isGlobal ? undefined : findProject(cwd)?.root;
  if (!isGlobal && !root) throw new UserError(`${cwd} is not in a project. Add --global to set it for all projects.`);
  const written = setPreference(root ? { root } : "global", key, value);
  return { ...entryOf(load(cwd), key), written };
}

/** Text is taken as it is where the key takes text, so that a command or a name needs no quotes of YAML's. */
function readValue(key: SettingKey, text: string): unknown {
  const { type } = SETTINGS[key].schema as { type?: string };
  if (type === "string") return text;
  if (type === "array" && !text.startsWith("[")) return [text];
  const document = parseDocument(text);
  return document.errors.length > 0 || text.startsWith("*") ? text : document.toJS();
}

type Shape = { type?: string; const?: string; anyOf?: Shape[] };

const valuesOf = ({ type, const: only, anyOf = [] }: Shape): string[] =>
  type === "boolean" ? ["true", "false"] : only ? [only] : anyOf.flatMap(valuesOf);

export const choicesOf = (key: SettingKey): string[] => valuesOf(SETTINGS[key].schema);

async function choose({ cwd, dialog }: Context): Promise<[SettingKey, string] | undefined> {
  const { values } = load(cwd);
  const options = KEYS.map((key) => ({
    label: key,
    description: `${clip(shown(values[key]), 40)}. ${SETTINGS[key].doc}`,
  }));
  const key = (await dialog({ title: "Which preference?", options })) as SettingKey | undefined;
  if (!key) return undefined;
  const { doc, expects } = SETTINGS[key];
  const text = await dialog({
    detail: `${doc} Now: ${shown(values[key])}.`,
    title: `${key} (${expects})`,
    options: choicesOf(key).map((label) => ({ label })),
  });
  return text?.trim() ? [key, text.trim()] : undefined;
}

type PrefsArgs = { key?: string; value?: string[]; unset?: boolean; global?: boolean };

export const prefs = handler({
  async run({ key, value, unset, global }: PrefsArgs, context: Context): Promise<Entry[]> {
    const { cwd } = context;
    if (key === undefined) {
      const chosen = context.isAttended && (await choose(context));
      if (chosen) return [write(cwd, global || !findProject(cwd), chosen[0], readValue(...chosen))];
      return entriesOf(load(cwd));
    }
    const known = KEYS.find((candidate) => candidate === key);
    if (!known)
      throw new UserError(
        `There is no preference "${key}".${didYouMean(key, KEYS)} \`gsd show-config --all\` lists them.`,
      );
    if (unset) return [write(cwd, global, known, undefined)];
    return [value ? write(cwd, global, known, readValue(known, value.join(" "))) : entryOf(load(cwd), known)];
  },
  render: (entries) => entries.map(renderEntry).join("\n") || "Everything is at its default.",
});

const entriesOf = (loaded: LoadedPreferences, all = false): Entry[] =>
  KEYS.map((key) => entryOf(loaded, key)).filter(({ origin }) => all || origin !== "default");

export const showConfig = handler({
  run({ all }: { all?: boolean }, { cwd }: Context) {
    const loaded = load(cwd);
    // The keys that have no effect get rows of their own.
    const warnings = loaded.warnings.filter((warning) => !warning.includes("no effect"));
    return { settings: entriesOf(loaded, all), inert: loaded.inert, warnings };
  },
  render({ settings, inert, warnings }) {
    const rows = table([
      ...settings.map(({ key, value, origin }) => [key, clip(shown(value), 60), placeOf(origin)]),
      ...inert.map((entry) => [entry.key, "no effect: an internal of GSD 2", placeOf(entry)]),
    ]);
    return [rows || "Everything is at its default. `gsd show-config --all` lists those.", ...warnings].join("\n");
  },
});

/** A command for one key. `next` gives the value to write, null to remove the key, or undefined to only show it. */
const switchFor = <Args extends object>(
  key: SettingKey,
  isGlobal: (args: Args) => boolean,
  next: (args: Args, now: unknown) => unknown,
): Handler<Args, Entry> =>
  handler({
    run(args: Args, { cwd }: Context) {
      const entry = entryOf(load(cwd), key);
      const value = next(args, entry.value);
      return value === undefined ? entry : write(cwd, isGlobal(args), key, value ?? undefined);
    },
    render: renderEntry,
  });

const always = (): boolean => true;

export const mode = switchFor<{ value?: string; global?: boolean }>(
  "mode",
  ({ global = false }) => global,
  ({ value }) => value,
);

export const language = switchFor<{ value?: string[] }>("language", always, ({ value }) =>
  /^(off|clear|none)$/i.test(String(value)) ? null : value?.join(" "),
);

export const fast = switchFor<{ value?: "on" | "off" | "flex" | "status" }>(
  "service_tier",
  always,
  ({ value }, now) => ({ on: "priority", off: null, flex: "flex", status: undefined })[value ?? (now ? "off" : "on")],
);

const SIZES = ["full", "small", "min", "off"];

export const widget = switchFor<{ value?: string }>(
  "widget_mode",
  always,
  ({ value }, now) => value ?? SIZES[(SIZES.indexOf(String(now)) + 1) % SIZES.length],
);
