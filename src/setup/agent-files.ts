/** The files in gsd's agent folder that the wizard writes. */
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import JSON5 from "json5";
import { replaceFile } from "../config/edit.ts";
import { agentDir, readText } from "../config/paths.ts";
import { UserError } from "../core/stops.ts";

type Entries = Record<string, unknown>;

const piFolder = (): string => join(homedir(), ".pi/agent");

/** Pi allows comments and trailing commas in these files. */
function readEntries(file: string): Entries {
  try {
    return JSON5.parse(readText(file)?.trim() || "{}") ?? {};
  } catch {
    // The parser's message would quote the file, which holds keys.
    throw new UserError(`${file} is not valid JSON. Correct it.`);
  }
}

function edit(name: string, change: (entries: Entries) => Entries): void {
  const file = join(agentDir(), name);
  replaceFile(file, `${JSON.stringify(change(readEntries(file)), null, 2)}\n`, 0o600);
}

const providersIn = (folder: string): Entries => (readEntries(join(folder, "models.json")).providers ?? {}) as Entries;

/** The logins and providers that Pi has and gsd has not. */
export function piLogins(): string[] {
  if (!existsSync(piFolder())) return [];
  const namesIn = (folder: string): string[] =>
    Object.keys({ ...readEntries(join(folder, "auth.json")), ...providersIn(folder) });
  const own = namesIn(agentDir());
  return namesIn(piFolder()).filter((name) => !own.includes(name));
}

/** Copies them. What gsd has already stays, and Pi's files are only read. */
export function importPiLogins(): void {
  const { defaultProvider, defaultModel } = readEntries(join(piFolder(), "settings.json"));
  edit("auth.json", (own) => ({ ...readEntries(join(piFolder(), "auth.json")), ...own }));
  edit("models.json", (own) => ({ ...own, providers: { ...providersIn(piFolder()), ...providersIn(agentDir()) } }));
  edit("settings.json", (own) => ({ defaultProvider, defaultModel, ...own }));
}

/** Adds a server's models, and keeps what the user has set, apart from a window that the server states. */
export function addServer(name: string, baseUrl: string, ids: string[], contextWindow?: number): void {
  const old = providersIn(agentDir())[name] as { models?: { id: string }[] } | undefined;
  const kept = old?.models ?? [];
  const compat = { supportsDeveloperRole: false, supportsReasoningEffort: false };
  const provider = {
    api: "openai-completions",
    apiKey: "unused",
    compat,
    ...old,
    baseUrl,
    models: [
      ...ids.map((id) => ({ ...kept.find((own) => own.id === id), id, ...(contextWindow && { contextWindow }) })),
      ...kept.filter((own) => !ids.includes(own.id)),
    ],
  };
  edit("models.json", (own) => ({ ...own, providers: { ...providersIn(agentDir()), [name]: provider } }));
}

const markerFile = (): string => join(agentDir(), "setup-done");

export const isFirstRun = (): boolean => !existsSync(markerFile()) && !existsSync(join(agentDir(), "models.json"));
export const markWizardSeen = (): void => replaceFile(markerFile(), "");
