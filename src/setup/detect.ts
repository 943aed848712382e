/** What this machine has, and the command for what it lacks. */
import { existsSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { quote } from "shell-quote";
import type { Catalog } from "../agent/routing/catalog.ts";
import { outputOf } from "../care/machine/probes.ts";
import { agentDir, PACKAGE_DIR, readText } from "../config/paths.ts";
import { loadPreferences } from "../config/preferences.ts";
import { unique } from "../core/text.ts";
import { FIRST_CACHES } from "../guard/sandbox.ts";
import { findProgram } from "../tools/programs.ts";
import { missingAbove, removeEmpty } from "./install/manifest.ts";

export interface Finding {
  name: string;
  found?: string;
  /** Where it is missing. */
  remedy?: string;
}

/** Each program with what needs it, and its package where that has another name. */
const TOOLS = [
  { name: "git", use: "everything" },
  { name: "gh", use: "pull requests" },
  { name: "tmux", use: "lanes" },
  { name: "rg", use: "searching", from: "ripgrep" },
  { name: "bwrap", use: "the sandbox", from: "bubblewrap", only: "linux" },
  { name: "socat", use: "the sandbox", only: "linux" },
].filter(({ only = process.platform }) => only === process.platform);
const INSTALLERS = { "apt-get": "sudo apt-get install", dnf: "sudo dnf install", brew: "brew install" };

/** Pi makes empty files as it looks for logins, and the sandbox empty caches. They go again, so that looking changes nothing. */
export async function withoutTrace<T>(look: () => Promise<T>): Promise<T> {
  const absent = (paths: string[]): string[] => paths.filter((path) => !existsSync(path));
  const files = absent(["auth.json", "models-store.json"].map((name) => join(agentDir(), name)));
  const caches = absent(FIRST_CACHES.map((name) => join(homedir(), name)));
  const folders = [...caches, ...[...files, ...caches].flatMap(missingAbove)];
  try {
    return await look();
  } finally {
    for (const path of files) if (readText(path) === "{}") rmSync(path);
    removeEmpty(folders);
  }
}

export async function withCatalog<T>(read: (catalog: Catalog) => T): Promise<T> {
  await import("../agent/pi-setup.ts");
  const { Catalog } = await import("../agent/routing/catalog.ts");
  return withoutTrace(async () => read(await Catalog.load(loadPreferences(undefined).values)));
}

/** Asks no server. */
export async function detect(): Promise<Finding[]> {
  const install = Object.entries(INSTALLERS).find(([program]) => findProgram(program))?.[1] ?? "install";
  const providers = await withCatalog(({ usable }) => unique(usable.map(({ provider }) => provider)).join(", "));
  const finding = (name: string, found: string | undefined, remedy: string): Finding =>
    found ? { name, found } : { name, remedy };
  const isLoggedIn = Boolean(outputOf("gh", "auth", "token"));
  const link = `npm install -g ${quote([PACKAGE_DIR])}   # and put "$(npm prefix -g)/bin" on the PATH`;
  return [
    ...TOOLS.map(({ name, use, from = name }) => finding(name, findProgram(name), `${install} ${from}   # for ${use}`)),
    finding("gsd on PATH", findProgram("gsd"), link),
    finding("model login", providers, "gsd setup --step provider"),
    finding("GitHub login", isLoggedIn ? "yes" : undefined, "gh auth login"),
  ];
}
