/** The settings that decide what a project's checks run. They are compared per key, not per file. */
import { basename } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { parse as parseToml, stringify as stringifyToml } from "smol-toml";

type Table = Record<string, unknown>;

const WHOLE_FILE =
  /^((jest|vitest|vite|playwright|ava|eslint|karma|cypress)\.(config|workspace|conf)\.\w+|\.(mocharc|eslintrc|eslintignore|nycrc|c8rc|taprc|golangci|flake8|coveragerc)(\.\w+)?|(biome|tsconfig[\w.-]*)\.jsonc?|(pytest|tox|mypy)\.ini|\.?(ruff|clippy|nextest)\.toml|setup\.cfg|noxfile\.py|conftest\.py|(GNUm|[Mm])akefile|bunfig\.toml|\.npmrc)$/;

/** A new file of these kinds changes which tests run, or how they are judged, with no old version to compare. */
const DECISIVE_WHEN_NEW = /^(conftest\.py|pytest\.ini|tox\.ini|\.npmrc|\.mocharc.*|(jest|vitest)\.config\..*)$/;

interface Keyed {
  parse(text: string): Table;
  write(table: Table, like: string): string;
  keys(before: Table): string[][];
}

const toml = { parse: parseToml, write: (table: Table): string => stringifyToml(table) };

/** The check scripts, those that they call, and the hooks that npm runs around them. */
function checkScripts(manifest: Table): string[] {
  const scripts = (manifest.scripts ?? {}) as Record<string, string>;
  const names = new Set(Object.keys(scripts).filter((name) => /test|lint|check|verify|tsc/.test(name)));
  for (const name of names) {
    for (const word of String(scripts[name]).split(/[^\w:-]+/)) if (Object.hasOwn(scripts, word)) names.add(word);
  }
  return [...names].flatMap((name) => [name, `pre${name}`, `post${name}`]);
}

const KEYED: Record<string, Keyed> = {
  "package.json": {
    parse: (text) => JSON.parse(text.replace(/^\ufeff/, "")),
    write: (table, like) => `${JSON.stringify(table, null, /^[ \t]+/m.exec(like)?.[0])}\n`,
    keys: (before) => [
      ...checkScripts(before).map((name) => ["scripts", name]),
      ...["jest", "mocha", "ava", "tap", "c8", "nyc", "eslintConfig", "xo"].map((name) => [name]),
    ],
  },
  "pyproject.toml": {
    ...toml,
    keys: () => ["pytest", "mypy", "ruff", "coverage", "tox"].map((name) => ["tool", name]),
  },
  "Cargo.toml": {
    ...toml,
    keys: () => [
      ["package", "autotests"],
      ["lib", "test"],
      ["lib", "doctest"],
      ["lib", "harness"],
      ["test"],
      ["lints"],
      ["workspace", "default-members"],
    ],
  },
};

export const holdsCheckSettings = (path: string): boolean =>
  Object.hasOwn(KEYED, basename(path)) || WHOLE_FILE.test(basename(path));

/**
 * The scripts that these commands run, such as `scripts/ci.sh`. Source files that a command merely names are not among
 * them.
 */
export function scriptsNamedIn(commands: string[]): Set<string> {
  const paths = commands
    .flatMap((command) => command.match(/[\w./-]+/g) ?? [])
    .map((word) => word.replace(/^\.\//, ""));
  return new Set(
    paths.filter(
      (path) =>
        /^(scripts?|tools|ci|hack)\/|(^|[/._-])(run|check|ci|lint|verify|tests?)[\w-]*(\.\w+)?$/.test(path) &&
        !/^(src|lib)\//.test(path),
    ),
  );
}

/** The commands behind a manifest's check scripts. */
export function checkCommandsOf(packageJson: string | undefined): string[] {
  try {
    const manifest = KEYED["package.json"]?.parse(packageJson ?? "{}") ?? {};
    return checkScripts(manifest).flatMap((name) => (manifest.scripts as Record<string, string>)[name] ?? []);
  } catch {
    return [];
  }
}

const valueAt = (table: Table, key: string[]): unknown =>
  key.reduce<unknown>((value, name) => (value as Table | undefined)?.[name], table);

function withValue(table: Table, [name = "", ...rest]: string[], value: unknown): Table {
  const { [name]: old, ...others } = table;
  const next = rest.length > 0 ? withValue((old ?? {}) as Table, rest, value) : value;
  return next === undefined ? others : { ...others, [name]: next };
}

export interface SettingsChange {
  /** Such as `scripts.test`. Empty where the whole file counts. */
  keys: string[];
  /** The new file with the old settings put back. Undefined where there was no file. */
  restored: string | undefined;
}

/** How a file's check settings changed. `before` and `after` are undefined where the file does not exist. */
export function settingsChange(
  path: string,
  before: string | undefined,
  after: string | undefined,
): SettingsChange | undefined {
  const keyed = KEYED[basename(path)];
  if (before === undefined)
    return DECISIVE_WHEN_NEW.test(basename(path)) ? { keys: [], restored: undefined } : undefined;
  if (!keyed || after === undefined) return { keys: [], restored: before };
  try {
    const [old, now] = [keyed.parse(before), keyed.parse(after)];
    const changed = keyed.keys(old).filter((key) => !isDeepStrictEqual(valueAt(old, key), valueAt(now, key)));
    if (changed.length === 0) return undefined;
    const restored = changed.reduce((table, key) => withValue(table, key, valueAt(old, key)), now);
    return { keys: changed.map((key) => key.join(".")), restored: keyed.write(restored, after) };
  } catch {
    // A version that does not parse cannot be compared per key.
    return { keys: [], restored: before };
  }
}
