/** Finds a project's set-up and checks from the files at its root. */
import { existsSync, globSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { readText } from "../config/paths.ts";

export interface Toolchain {
  setup?: string;
  checks: string[];
}

interface Folder {
  dir: string;
  has(...names: string[]): boolean;
  read(name: string): string;
  glob(...patterns: string[]): string[];
}

interface Manifest {
  scripts?: Record<string, string>;
  packageManager?: string;
  [field: string]: unknown;
}

const LOCKS = {
  pnpm: ["pnpm-lock.yaml"],
  yarn: ["yarn.lock"],
  bun: ["bun.lock", "bun.lockb"],
  npm: ["package-lock.json", "npm-shrinkwrap.json"],
};

const folderAt = (dir: string): Folder => ({
  dir,
  has: (...names) => names.some((name) => existsSync(join(dir, name))),
  read: (name) => readText(join(dir, name)) ?? "",
  glob: (...patterns) => globSync(patterns, { cwd: dir, exclude: ["node_modules"] }).sort(),
});

function manifestOf(folder: Folder): Manifest {
  try {
    return JSON.parse(folder.read("package.json")) ?? {};
  } catch {
    // The package manager says best what is wrong with it.
    return { dependencies: { unreadable: "" } };
  }
}

/** The root of the npm, pnpm, yarn or bun workspace that a package with no lock file of its own lies in. */
function workspaceAbove(dir: string): string | undefined {
  if (folderAt(dir).has(".git", ...Object.values(LOCKS).flat())) return undefined;
  for (let above = dirname(dir); above !== dirname(above); above = dirname(above)) {
    const folder = folderAt(above);
    if (folder.has("pnpm-workspace.yaml") || manifestOf(folder).workspaces) return above;
    if (folder.has(".git")) break;
  }
  return undefined;
}

function javascript(own: Folder): Toolchain | undefined {
  if (!own.has("package.json")) return undefined;
  const above = workspaceAbove(own.dir);
  const folder = above ? folderAt(above) : own;
  const manifest = manifestOf(folder);
  const managers = Object.keys(LOCKS) as (keyof typeof LOCKS)[];
  const manager =
    managers.find((name) => manifest.packageManager?.startsWith(`${name}@`)) ??
    managers.find((name) => folder.has(...LOCKS[name])) ??
    "npm";
  const frozen = manager === "yarn" && folder.has(".yarnrc.yml") ? "--immutable" : "--frozen-lockfile";
  const [locked, loose] =
    manager === "npm"
      ? ["npm ci --no-audit --no-fund", "npm install --no-audit --no-fund --no-package-lock"]
      : [`${manager} install ${frozen}`, `${manager} install`];
  const fields = ["dependencies", "devDependencies", "optionalDependencies", "workspaces"];
  const needsInstall =
    fields.some((field) => Object.keys(manifest[field] ?? {}).length > 0) || folder.has("pnpm-workspace.yaml");
  const defined = manifestOf(own).scripts ?? {};
  const scripts = ["typecheck", "lint", "test"].filter(
    (name) => defined[name] && !defined[name].includes("no test specified"),
  );
  const install = folder.has(...LOCKS[manager]) ? locked : loose;
  const setup = above ? `(cd ${relative(own.dir, above)} && ${install})` : install;
  return {
    setup: needsInstall ? setup : undefined,
    checks: scripts.map((name) =>
      name === "test" && manager !== "bun" ? `${manager} test` : `${manager} run ${name}`,
    ),
  };
}

function python(folder: Folder): Toolchain | undefined {
  const requirements = folder.glob(
    "{,dev-,test-}requirements{,-dev,_dev,-test,_test}.txt",
    "requirements/{dev,test,tests}.txt",
  );
  const tests = folder.glob("{,tests/**/,test/**/,*/tests/,*/}{test_*,*_test}.py", "test{,s}.py");
  const project = folder.read("pyproject.toml");
  const isPackage = /^\[(project|build-system|tool\.poetry)\]/m.test(project) || folder.has("setup.py");
  if (!isPackage && requirements.length + tests.length === 0) return undefined;

  const mentions = [project, ...["setup.py", "setup.cfg", "tox.ini", ...requirements].map(folder.read)].join("\n");
  const isUnittest = tests.every(
    (path) => /unittest|TestCase/.test(folder.read(path)) && !folder.read(path).includes("pytest"),
  );
  const usesPytest = mentions.includes("pytest") || folder.has("pytest.ini", "conftest.py") || !isUnittest;
  const loose = tests
    .map((path) => path.split("/")[0] ?? "")
    .find((top) => /^tests?$/.test(top) && !folder.has(`${top}/__init__.py`));
  const check = usesPytest
    ? "python -m pytest -q --continue-on-collection-errors"
    : `python -m unittest discover${loose ? ` -s ${loose}` : ""}`;
  const checks = tests.length > 0 ? [check] : [];
  if (folder.has("uv.lock")) return { setup: "uv sync --locked --all-extras", checks };
  if (folder.has("poetry.lock")) return { setup: "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install", checks };

  const extras = ["dev", "test", "tests", "testing"].filter((name) =>
    new RegExp(`^\\s*["']?${name}["']?\\s*[=:]`, "m").test(mentions),
  );
  const groups = project.includes("[dependency-groups]") && extras.length > 0;
  const own = isPackage ? [`-e '.${extras.length > 0 ? `[${extras}]` : ""}'`] : [];
  const installs = [...requirements.map((path) => `-r ${path}`), ...own];
  const steps = [
    "python3 -m venv --system-site-packages .venv",
    installs.length > 0 && `python -m pip install -q ${installs.join(" ")}`,
    groups && `{ ${extras.map((name) => `python -m pip install -q --group ${name} || `).join("")}true; }`,
    usesPytest && "{ python -c 'import pytest' 2>/dev/null || python -m pip install -q pytest; }",
  ];
  return { setup: steps.filter(Boolean).join(" && "), checks };
}

const go = (folder: Folder): Toolchain | undefined =>
  folder.has("go.mod")
    ? { setup: folder.has("go.sum") ? "go mod download" : undefined, checks: ["go vet ./...", "go test ./..."] }
    : undefined;

const rust = (folder: Folder): Toolchain | undefined =>
  folder.has("Cargo.toml") ? { setup: "cargo fetch", checks: ["cargo test --workspace --no-fail-fast"] } : undefined;

function makeChecks(folder: Folder): string[] {
  const makefile = ["GNUmakefile", "makefile", "Makefile"].map(folder.read).join("\n");
  const target = ["test", "check"].find((name) => new RegExp(`^${name}\\s*:(?!=)`, "m").test(makefile));
  return target ? [`make ${target}`] : [];
}

export function discover(dir: string): Toolchain {
  const folder = folderAt(dir);
  const others = [javascript, go, rust].flatMap((find) => find(folder) ?? []);
  // Stray Python scripts do not make another language's project a Python project.
  const isPython = others.length === 0 || folder.has("pyproject.toml", "setup.py", "requirements.txt");
  const found = others.concat((isPython && python(folder)) || []);
  const checks = found.flatMap((toolchain) => toolchain.checks);
  const setup = found.flatMap((toolchain) => toolchain.setup ?? []).join(" && ") || undefined;
  return { setup, checks: checks.length > 0 ? checks : makeChecks(folder) };
}

const VERSIONS = {
  "package.json": "node --version | sed 's/^/node /'",
  "{pyproject.toml,setup.py,requirements.txt}": "python3 --version",
  "go.mod": "go version",
  "Cargo.toml": "cargo --version",
};

/** Prints the versions of the project's toolchains, or for a project that has none yet, of those that are installed. */
export function versionsCommand(dir: string): string {
  const all = Object.entries(VERSIONS);
  const own = all.filter(([sign]) => globSync(sign, { cwd: dir }).length > 0);
  return `{ ${(own.length > 0 ? own : all).map(([, command]) => `${command} & `).join("")}wait; } 2>/dev/null | sort`;
}
