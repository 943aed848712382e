/** How each command of the table is timed, or why it is not. */
import { COMMANDS } from "../../src/commands/table/all.ts";

/**
 * In the order in which they run, after a run has finished the milestone `$M` and held it back. A command that is
 * neither here nor left out below is timed first, with no arguments.
 */
const LINES = [
  "read progress",
  "read roadmap",
  "diff",
  "logs",
  "logs $M/S01/T01",
  "history",
  "history --cost",
  "report $M --no-open",
  "report --all --no-open",
  "knowledge",
  "memory search rounds",
  "graph build",
  "graph query ledger",
  "codebase generate",
  "extract-learnings $M",
  "workflow list",
  "parallel status",
  "publish check --body Ready",
  "doctor --no-model",
  "completions bash",
  "prefs budget_ceiling",
  "setup report",
  "unit --list",
  "todo --dry-run",
  "rate reset",
  "language off",
  "fast status",
  "widget small",
  "requirement",
  "knowledge rule Ledger $M rounds half to even",
  "capture Look at the rounding of $M",
  "backlog add Export the ledger of $M",
  "park $M",
  "unpark $M",
  "deliver $M",
  "verify",
  "pr-branch --base before --dry-run",
  "undo-task $M/S01/T01",
  "undo",
  "reset-slice $M/S01",
  "answer $Q Half to even",
  "retry $M/S01/T01",
  "steer Keep it short",
  "settle $M/S01/T01 --reason Later",
  "uat-ask Does the ledger read well",
  "skip $M/S01/T02 --reason Later",
  "waive C2 --reason Later",
  "verdict needs-attention --rationale Later",
  "discard $M",
  "migrate",
];

const LEFT_OUT: Record<string, string[]> = {
  "is timed as a build": ["demo"],
  "needs an outside service": ["update", "ship", "worker"],
  "is the server": ["web"],
};

const isListed = (name: string): boolean => LINES.some((line) => line.split(" ")[0] === name);

function reasonToLeaveOut({ name, runsAgents, forwards }: (typeof COMMANDS)[number]): string | undefined {
  if (isListed(name)) return undefined;
  if (forwards && name !== "progress") return "stands for another";
  return (
    Object.keys(LEFT_OUT).find((reason) => LEFT_OUT[reason]?.includes(name)) ??
    (runsAgents ? "needs a model" : undefined)
  );
}

export const USES: string[] = [
  ...COMMANDS.filter((command) => !isListed(command.name) && !reasonToLeaveOut(command)).map(({ name }) => name),
  ...LINES,
];

/** The command's name, with as many more words as tell it from its other uses. */
export function labelOf(use: string): string {
  const [name = "", next] = use.split(" ");
  const hasOthers = LINES.filter((line) => line.split(" ")[0] === name).length > 1;
  return hasOthers && next ? `${name} ${next.replace(/^\$M.*/, "<id>")}` : name;
}

/** The names of the commands that are not timed, by reason. */
export const leftOut = (): [reason: string, names: string[]][] =>
  [...Map.groupBy(COMMANDS, reasonToLeaveOut)].flatMap(([reason, commands]) =>
    reason ? [[reason, commands.map(({ name }) => name)]] : [],
  );
