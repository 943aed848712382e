import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { basename, join } from "node:path";

const isEnvName = (name: string): boolean => /^\.env(\.|$)|\.env$/.test(name);

/** A file of real settings, not the example that a project commits. */
export const isEnvFile = (name: string): boolean =>
  isEnvName(name) && !/example|sample|template|dist|default/.test(name);

/** The example files that stand beside a file of real settings. */
export function examplesBeside(file: string): string[] {
  const folder = join(file, "..");
  return readdirSync(folder)
    .filter((name) => isEnvName(name) && !isEnvFile(name))
    .map((name) => join(folder, name));
}

const found = new Map<string, string[]>();

/** The `.env` files in a folder, and those anywhere in its checkout that git does not track. */
export function envFilesOf(root: string): string[] {
  const search = (): string[] => {
    const options = { cwd: root, encoding: "utf8", env: { PATH: process.env.PATH }, maxBuffer: 2 ** 28 } as const;
    const listing = ["-c", "core.fsmonitor=false", "ls-files", "-z", "-o", "--directory", ":/"];
    const untracked = spawnSync("git", listing, options).stdout?.split("\0") ?? [];
    const paths = new Set([...readdirSync(root), ...untracked.filter((path) => !path.endsWith("/"))]);
    return [...paths].filter((path) => isEnvFile(basename(path))).map((path) => join(root, path));
  };
  found.set(root, found.get(root) ?? search());
  return found.get(root) ?? [];
}
