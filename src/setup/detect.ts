/** What this machine has, and the command for what it lacks. */
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { quote } from "shell-quote";
import type { Catalog } from "../agent/routing/catalog.ts";
import { outputOf } from "../care/machine/probes.ts";
import { agentDir, PACKAGE_DIR, readText } from "../config/paths.ts";
import { loadPreferences } from "../config/preferences.ts";
import { unique } from "../core/text.ts";
import { findProgram } from "../tools/programs.ts";
import { missingAbove, removeEmpty } from "./install/manifest.ts";

export interface Finding {
  name: string;
  found?: string;
  /** Where it is missing. */
  remedy?: string;
}

/** Each program with its package and what needs it. */
const TOOLS = [
  ["git", "git", "everything"],
  ["gh", "gh", "pull requests"],
  ["tmux", "tmux", "lanes"],
  ["rg", "ripgrep", "searching"],
  ...(process.platform === "linux"
    ? [
        ["bwrap", "bubblewrap", "the sandbox"],
        ["socat", "socat", "the sandbox"],
      ]
    : []),
];
const INSTALLERS = { "apt-get": "sudo apt-get install", dnf: "sudo dnf install", brew: "brew install" };

/** Pi makes empty files as it looks for logins. They go again, so that looking changes nothing. */
export async function withCatalog<T>(read: (catalog: Catalog) => T): Promise<T> {
  await import("../agent/pi-setup.ts");
  const { Catalog } = await import("../agent/routing/catalog.ts");
  const absent = ["auth.json", "models-store.json"]
    .map((name) => join(agentDir(), name))
    .filter((path) => !existsSync(path));
  const folders = absent.flatMap(missingAbove);
  try {
    return read(await Catalog.load(loadPreferences(undefined).values));
  } finally {
    for (const path of absent) if (readText(path) === "{}") rmSync(path);
    removeEmpty(folders);
  }
}

/** Asks no server. */
export async function detect(): Promise<Finding[]> {
  const install = Object.entries(INSTALLERS).find(([program]) => findProgram(program))?.[1] ?? "install";
  const providers = await withCatalog(({ usable }) => unique(usable.map(({ provider }) => provider)).join(", "));
  const finding = (name: string, found: string | undefined, remedy: string): Finding =>
    found ? { name, found } : { name, remedy };
  const isLoggedIn = Boolean(outputOf("gh", "auth", "token"));
  return [
    ...TOOLS.map(([name = "", packageName, use]) =>
      finding(name, findProgram(name), `${install} ${packageName}   # for ${use}`),
    ),
    finding(
      "gsd on PATH",
      findProgram("gsd"),
      `npm install -g ${quote([PACKAGE_DIR])}   # and put "$(npm prefix -g)/bin" on the PATH`,
    ),
    finding("model login", providers, "gsd setup --step provider"),
    finding("GitHub login", isLoggedIn ? "yes" : undefined, "gh auth login"),
  ];
}
