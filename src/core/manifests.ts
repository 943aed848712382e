import { basename } from "node:path";

/** Each lock file, with the command that brings it in line with its manifest. */
const LOCK_FILES = new Map([
  ["package-lock.json", "npm install --package-lock-only --ignore-scripts --no-audit --no-fund"],
  ["pnpm-lock.yaml", "pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts"],
  ["yarn.lock", "YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install"],
  ["bun.lock", "bun install --lockfile-only"],
  ["bun.lockb", "bun install"],
  ["uv.lock", "uv lock"],
  ["poetry.lock", "poetry lock"],
  ["go.sum", "go mod tidy"],
  ["Cargo.lock", "cargo update --workspace"],
]);

const MANIFEST =
  /^(package\.json|pnpm-workspace\.yaml|pyproject\.toml|setup\.(py|cfg)|.*requirements.*\.txt|go\.(mod|work)|Cargo\.toml|Pipfile|Gemfile|composer\.json|pom\.xml|build\.gradle(\.kts)?|mix\.exs|pubspec\.yaml|deno\.jsonc?|Package\.swift|.*\.(csproj|gemspec|cabal|lock))$/;

export const relockCommand = (path: string): string | undefined => LOCK_FILES.get(basename(path));

/** A file that says which dependencies to install, lock files included. */
export const isManifest = (path: string): boolean => MANIFEST.test(basename(path)) || LOCK_FILES.has(basename(path));
