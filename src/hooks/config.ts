/** Shell hooks, as the two `settings.json` files give them. */
import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { closest } from "fastest-levenshtein";
import Type, { type Static } from "typebox";
import { Check } from "typebox/schema";
import type { GsdEvents } from "../../types/events.d.ts";
import { agentDir, readText } from "../config/paths.ts";
import { UserError } from "../core/stops.ts";
import { messageOf, plural } from "../core/text.ts";
import type { Store } from "../store/store.ts";

export type EventName = keyof GsdEvents;

/** Each event, with whether a hook can veto it. */
export const CAN_VETO: Record<EventName, boolean> = {
  PreToolUse: true,
  UserPromptSubmit: true,
  PreCompact: true,
  PreVerify: true,
  PreCommit: true,
  PrePush: true,
  PrePr: true,
  PostToolUse: false,
  PostCompact: false,
  PostVerify: false,
  PostCommit: false,
  PostPush: false,
  PostPr: false,
  BudgetThreshold: false,
  SessionStart: false,
  SessionEnd: false,
  Stop: false,
  Blocked: false,
  Notification: false,
  Progress: false,
  PreMilestone: false,
  PostMilestone: false,
  PreUnit: false,
  PostUnit: false,
};

const maybe = Type.Optional;
const ENTRY = Type.Object({
  command: Type.String({ pattern: "\\S" }),
  match: maybe(
    Type.Object({ tool: maybe(Type.Union([Type.String(), Type.Array(Type.String())])), command: maybe(Type.String()) }),
  ),
  timeout: maybe(Type.Number({ exclusiveMinimum: 0 })),
  blocking: maybe(Type.Boolean()),
  env: maybe(Type.Record(Type.String(), Type.String())),
});

export type ShellHook = Static<typeof ENTRY> & { event: EventName; scope: "global" | "project"; isTrusted: boolean };

const TRUSTED = "trusted hooks";

function readHooks(file: string, scope: ShellHook["scope"]): ShellHook[] {
  const text = readText(file);
  if (!text?.includes('"hooks"')) return [];
  let hooks: Record<string, unknown>;
  try {
    hooks = JSON.parse(text).hooks ?? {};
  } catch (error) {
    throw new UserError(`${file} is not valid JSON: ${messageOf(error)}. Correct it, as it holds hooks.`);
  }
  return Object.entries(hooks).flatMap(([event, entries]) => {
    if (!Object.hasOwn(CAN_VETO, event)) {
      const nearest = closest(event, Object.keys(CAN_VETO));
      throw new UserError(`${file}: there is no hook event "${event}". Did you mean ${nearest}?`);
    }
    if (!Check(Type.Array(ENTRY), entries)) {
      throw new UserError(`${file}: hooks.${event} must be a list of {command, match, timeout, blocking, env}.`);
    }
    return entries.map((entry) => ({ ...entry, event: event as EventName, scope, isTrusted: scope === "global" }));
  });
}

const projectHooks = (root: string): ShellHook[] => readHooks(join(root, ".gsd/settings.json"), "project");
const fingerprint = ({ event, command, env }: ShellHook): string =>
  hash("sha256", JSON.stringify([event, command, env]));

/**
 * The user's hooks, then the project's. Anyone who can commit can write the latter, and a marker file too, so the
 * user's word for each is kept in the store.
 */
export function loadHooks(root: string | undefined, store: Store | undefined): ShellHook[] {
  const trusted = store?.fact<string[]>(TRUSTED) ?? [];
  const own = root
    ? projectHooks(root).map((hook) => ({ ...hook, isTrusted: trusted.includes(fingerprint(hook)) }))
    : [];
  return [...readHooks(join(agentDir(), "settings.json"), "global"), ...own];
}

export function trustHooks(root: string, store: Store): ShellHook[] {
  const hooks = projectHooks(root);
  store.setFact(TRUSTED, hooks.map(fingerprint), { event: "hooks-trusted" });
  return hooks;
}

export function distrust(root: string, hooks: ShellHook[]): string | undefined {
  const count = hooks.filter(({ isTrusted }) => !isTrusted).length;
  const marker = existsSync(join(root, ".gsd/hooks.trusted")) ? " The file .gsd/hooks.trusted does not count." : "";
  return count > 0
    ? `${plural(count, "shell hook")} of this project will not run.${marker} Read them with \`gsd hooks\`, and accept them with \`gsd hooks trust\`.`
    : undefined;
}
