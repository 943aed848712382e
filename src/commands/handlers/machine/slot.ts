import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { quote } from "shell-quote";
import { readLedger, runInSlot } from "../../../care/machine/slot-run.ts";
import { machineSlots } from "../../../checks/slots.ts";
import { replaceFile } from "../../../config/edit.ts";
import { agentDir } from "../../../config/paths.ts";
import { loadPreferences } from "../../../config/preferences.ts";
import { UserError } from "../../../core/stops.ts";
import { clip, duration, oneLine, plural, table } from "../../../core/text.ts";
import { UNIT_MARKER } from "../../../guard/environment.ts";
import { GUARDS, type Guard, isAgent, isOn, switchFile } from "../../../guard/switches.ts";
import type { Context } from "../../command.ts";
import { type Shown, said, showing, shown } from "../../shown.ts";

interface Args {
  action?: "run" | "status" | "ledger" | "grant";
  command?: string[];
  kind?: string;
  priority?: string;
  memory?: number;
  json?: boolean;
  supervised?: boolean;
}

const LEDGER_LINES = 30;
const grantFile = (): string => join(agentDir(), "priority-granted");

function requirePerson(what: string): void {
  if (isAgent()) throw new UserError(`Only the user can ${what}. Ask them.`);
}

function mayJumpQueue(say: Context["say"]): boolean {
  if (!isAgent()) return true;
  const isGranted = !process.env[UNIT_MARKER] && existsSync(grantFile());
  if (isGranted) rmSync(grantFile(), { force: true });
  else say("Only the user grants high priority, with `gsd slot grant`. This runs in its turn.");
  return isGranted;
}

async function run(args: Args, { cwd, signal, say }: Context): Promise<Shown> {
  const { command: argv = [], kind = "build" } = args;
  if (!argv[0]) throw new UserError("Name the command: `gsd slot run -- <command>`.");
  const { Secrets } = await import("../../../guard/secrets.ts");
  const secrets = new Secrets(process.env);
  for (const word of argv) secrets.addFleetUrl(word.replace(/^--fleet=/, ""));
  const words = await secrets.redactData(argv);
  const command = clip(oneLine(quote(words)), 500);
  const outcome = await runInSlot({
    argv,
    claim: { kind, cwd, command, isUrgent: args.priority === "high" && mayJumpQueue(say) },
    memoryMb: args.memory ?? loadPreferences(undefined).values["machine.memory_mb"],
    isAside: Boolean(args.json || args.supervised),
    signal,
    say,
  });
  return shown(outcome, "", outcome.exitCode);
}

export const slot = showing((args: Args, context) => {
  if (args.action === "run") return run(args, context);
  if (args.action === "grant") {
    requirePerson("grant priority");
    replaceFile(grantFile(), "");
    return said("The next command for which an agent asks for high priority gets it.");
  }
  if (args.action === "ledger") {
    const entries = readLedger();
    const rows = entries
      .slice(-LEDGER_LINES)
      .map(({ at, kind, exitCode, waitedMs, ranMs, command = "" }) => [
        `${at.slice(0, 19)}Z`,
        kind,
        `exit ${exitCode}`,
        `waited ${duration(waitedMs)}`,
        `ran ${duration(ranMs)}`,
        clip(command, 80),
      ]);
    return shown({ entries }, table(rows) || "Nothing has run in a slot yet.");
  }
  const slots = machineSlots();
  const { running = [], waiting = [] } = Object.groupBy(slots.tickets(), (each) =>
    each.startedAt ? "running" : "waiting",
  );
  const rows = [...running, ...waiting].map(({ startedAt, queuedAt, kind, isUrgent, pid, command = "", cwd = "" }) => [
    `${startedAt ? "running" : "waiting"} ${duration(Date.now() - (startedAt ?? queuedAt))}`,
    isUrgent ? `${kind}, high` : kind,
    `pid ${pid}`,
    `${clip(command, 60)}  (${cwd})`.trim(),
  ]);
  const summary = `${plural(slots.count, "slot")}: ${running.length} running, ${waiting.length} waiting.`;
  return shown({ slots: slots.count, running, waiting }, `${summary}\n${table(rows)}`.trim());
});

export const guards = showing(({ action = "list", name }: { action?: string; name?: string }) => {
  const names = Object.keys(GUARDS) as Guard[];
  if (action !== "list") {
    requirePerson("switch a guard");
    if (!names.includes(name as Guard)) throw new UserError(`Name one of these guards: ${names.join(", ")}.`);
    const off = names.filter((each) => (each === name ? action === "off" : !isOn(each)));
    replaceFile(switchFile(), off.map((each) => `${each}\n`).join(""));
  }
  const rows = names.map((each) => [each, isOn(each) ? "on" : "off", GUARDS[each]]);
  return shown(Object.fromEntries(names.map((each) => [each, isOn(each)])), table(rows));
});
