/** Gives an event to the shell hooks and the extensions that listen for it. */
import { mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { GsdEvents } from "../../types/events.d.ts";
import { Shell } from "../checks/shell.ts";
import { readText } from "../config/paths.ts";
import { clip, duration, oneLine, printable } from "../core/text.ts";
import { gitEnvironment } from "../git/git.ts";
import type { Secrets } from "../guard/secrets.ts";
import { simpleCommands } from "../guard/shell-words.ts";
import { CAN_VETO, type EventName, type ShellHook } from "./config.ts";

const DEFAULT_MS = 30_000;
/** Timeouts in a row after which a hook is not run again. */
const MOST_HANGS = 2;

export type Payload<Name extends EventName> = Omit<GsdEvents[Name], "cwd"> & { cwd?: string };

export interface Reply {
  /** Why it must not happen, with the hook's name. */
  veto?: string;
  message?: string;
  title?: string;
  body?: string;
  action?: string;
}

export interface Follower {
  event: string;
  notify(payload: object): Promise<void>;
}

export interface Surroundings {
  root: string;
  secrets: Secrets;
  signal: AbortSignal;
  warn(text: string): void;
  /** A hook that guards something hangs every time, so all that it guards is refused from now on. */
  onDeadlock?(cause: string): void;
}

const nameOf = ({ event, command }: ShellHook): string => `The ${event} hook \`${clip(oneLine(command), 80)}\``;

function matches({ match }: ShellHook, payload: object): boolean {
  const { toolName, input } = payload as { toolName?: string; input?: { command?: unknown } };
  if (!match || toolName === undefined) return true;
  const line = String(input?.command ?? "");
  const commands = (): string[] => [line.trimStart(), ...simpleCommands(line).map((words) => words.join(" "))];
  return (
    (!match.tool || [match.tool].flat().some((tool) => tool.toLowerCase() === toolName.toLowerCase())) &&
    (!match.command || commands().some((command) => command.startsWith(match.command ?? "")))
  );
}

/** The text fields of the JSON object that a hook printed, alone or as its last line. */
function replyOf(stdout: string): Reply & { block?: boolean; reason?: string } {
  for (const text of [stdout, stdout.trim().split("\n").at(-1) ?? ""]) {
    try {
      const { block, ...fields } = JSON.parse(text);
      const known = ["reason", "message", "title", "body", "action"].filter((key) => typeof fields[key] === "string");
      return { block: block === true, ...Object.fromEntries(known.map((key) => [key, fields[key]])) };
    } catch {
      // Other output is ignored.
    }
  }
  return {};
}

export class Dispatcher {
  followers: Follower[] = [];
  private readonly hooks: ShellHook[];
  private readonly around: Surroundings;
  private readonly hangs = new Map<ShellHook, number>();
  private readonly warned = new Set<string>();

  constructor(hooks: ShellHook[], around: Surroundings) {
    this.hooks = hooks.filter(({ isTrusted }) => isTrusted);
    this.around = around;
  }

  /** Whether anything listens for one of these events, or with none given, for any. */
  has(...events: EventName[]): boolean {
    return [...this.hooks, ...this.followers].some(
      ({ event }) => events.length === 0 || events.includes(event as EventName),
    );
  }

  /** Hooks run in order, each seeing what the last one changed, until one vetoes. */
  async fire<Name extends EventName>(event: Name, given: Payload<Name>, signal = this.around.signal): Promise<Reply> {
    if (!this.has(event)) return {};
    const payload = await this.around.secrets.redactData({ cwd: this.around.root, ...given });
    let reply: Reply = {};
    for (const hook of this.hooks.filter((candidate) => candidate.event === event && matches(candidate, payload))) {
      reply = { ...reply, ...(await this.ask(hook, { ...payload, ...reply }, signal)) };
      if (reply.veto) return reply;
    }
    for (const follower of this.followers)
      if (follower.event === event) await follower.notify(structuredClone(payload));
    return reply;
  }

  private async ask(hook: ShellHook, payload: object, signal: AbortSignal): Promise<Reply> {
    const { secrets, warn, onDeadlock } = this.around;
    const guards = CAN_VETO[hook.event] && hook.blocking !== false;
    const late = `did not end within ${duration(hook.timeout ?? DEFAULT_MS)}`;
    const hangs = this.hangs.get(hook) ?? 0;
    if (hangs >= MOST_HANGS) return guards ? { veto: `${nameOf(hook)} ${late}` } : {};
    const { code, ended, stdout, stderr } = await this.run(hook, payload, signal);
    if (ended === "aborted") return guards ? { veto: `${nameOf(hook)} was stopped` } : {};
    this.hangs.set(hook, ended === "timed-out" ? hangs + 1 : 0);
    const { block, reason, ...reply } = replyOf(await secrets.redact(stdout));
    if (code === 0 && !(block && guards)) return reply;
    const said = clip(await secrets.redact(printable(reason ?? (stderr.trim() || stdout)).trim()), 2000);
    const how = ended === "timed-out" ? late : guards ? "refused" : `failed with exit code ${code}`;
    const text = `${nameOf(hook)} ${how}${said ? `: ${said}` : code ? ` (exit code ${code})` : ""}`;
    const isDead = this.hangs.get(hook) === MOST_HANGS;
    if (guards && isDead) onDeadlock?.(`${text}, ${MOST_HANGS} times in a row. Mend it, or raise its timeout.`);
    if (guards || isDead || !this.warned.has(text))
      warn(isDead && !guards ? `${text}. It is off for the rest of this run.` : text);
    this.warned.add(text);
    return guards ? { veto: text } : {};
  }

  /** A hook starts in the user's checkout, where no model can edit its script. All that it starts ends with it. */
  private async run(hook: ShellHook, payload: object, signal: AbortSignal) {
    const scratch = mkdtempSync(join(tmpdir(), "gsd-hook-"));
    writeFileSync(join(scratch, "in"), `${JSON.stringify(payload)}\n`);
    const own = { GSD_HOOK_EVENT: hook.event, GSD_HOOK_SCOPE: hook.scope, GSD_HOOK_DIR: scratch, SHLVL: "1" };
    const env = { ...gitEnvironment(), LC_ALL: process.env.LC_ALL, ...hook.env, ...own };
    const shell = new Shell({ cwd: this.around.root, env, scratch, wrap: async (script) => script });
    try {
      const line = `set +o pipefail; exec <"$GSD_HOOK_DIR/in" 2>"$GSD_HOOK_DIR/err"\n${hook.command}`;
      const { code, ended, output } = await shell.run(line, hook.timeout ?? DEFAULT_MS, signal);
      const { size = 0 } = statSync(join(scratch, "err"), { throwIfNoEntry: false }) ?? {};
      return { code, ended, stdout: output, stderr: (size < 2 ** 20 && readText(join(scratch, "err"))) || "" };
    } finally {
      await shell.close();
      rmSync(scratch, { recursive: true, force: true });
    }
  }
}
