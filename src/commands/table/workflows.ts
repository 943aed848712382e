import { headOf } from "../../core/ids.ts";
import { type Argument, type ArgumentsOf, type Command, command } from "../command.ts";
import { flagsOf, RUN_FLAGS } from "../flags.ts";
import { MODEL, RUN } from "./arguments.ts";
import PROMPTED from "./prompted.json" with { type: "json" };

const workflows = () => import("../handlers/workflows/workflow.ts");

const FLOW = {
  ...RUN,
  budget: { type: "number", doc: "Stop when this run has cost this many dollars" },
  jobs: { type: "count", doc: "Steps at once (default 4)" },
  noGates: { type: "flag", doc: "Approve every gate in advance" },
} as const;

const words = (doc: string) => ({ type: "texts", positional: true, doc }) as const;

const WITHOUT_AGENTS = ["list", "status", "info", "new", "install", "uninstall", "validate", "pause", "cancel"];
const FOR_PEOPLE = ["approve", "skip", "cancel", "install", "uninstall"];

/** The action on its own runs that a prompt-driven command's words ask for: `gsd debug list`, `gsd debug continue x`. */
export function sessionAction(name: string, args: { words?: string[]; diagnose?: unknown }): string[] | undefined {
  const { words: given = [] } = args;
  const [first = "", ...rest] = given;
  if (["debug", "thread"].includes(name) && given.length === 0) return [args.diagnose ? "diagnose" : "list"];
  if (first === "list" && rest.length === 0) return given;
  if (rest.length > 1 || !["status", "continue"].includes(first)) return undefined;
  return [first === "status" ? first : "resume", ...rest];
}

/** The prompt-driven commands. `npm run docs` writes their entries from the files in `workflows/`. */
const prompted = PROMPTED.map(({ name, summary, words: doc, flags }) =>
  command({
    name,
    group: "Workflows",
    summary,
    args: { words: words(doc), ...(flags as unknown as Record<string, Argument>), ...FLOW },
    runsAgents: true,
    variant: (given) => {
      const [action] = sessionAction(name, given as object) ?? ["run"];
      const runsAgents = (action === "run" || action === "resume") && !("show" in given);
      return { runsAgents, forPeople: Boolean(given.noGates) };
    },
    load: async () => (await workflows()).prompted(name, Object.keys(flags)) as never,
  }),
);

/** Names of GSD 2's prompt-driven commands that mean one of the engine's own, by that command. */
export const SECOND_NAMES: Record<string, string[]> = {
  auto: ["autonomous"],
  discuss: ["discuss-phase"],
  prefs: ["settings"],
  help: ["ns-context", "ns-ideate", "ns-manage", "ns-project", "ns-review", "ns-workflow"],
  parallel: ["workstreams"],
  queue: ["phase"],
  visualize: ["manager"],
  worktree: ["workspace"],
};

/** Those whose arguments differ from the engine's command. */
const forwarding = <const Spec extends Record<string, Argument>>(
  name: string,
  summary: string,
  args: Spec,
  forwards: (given: ArgumentsOf<Spec>) => string[],
): Command =>
  command({
    name,
    group: "Workflows",
    summary,
    args,
    forwards,
    load: () => Promise.reject(new Error(`${name} only forwards`)),
  });

const unit = {
  type: "text",
  positional: true,
  doc: "A milestone, or a slice of one (default: the one in hand)",
} as const;
const PLANNING = { ...MODEL, ...RUN_FLAGS };
const EXECUTING = { ...RUN, ...RUN_FLAGS };

const forwarded = [
  forwarding("plan-phase", "The same as dispatch plan", { unit, ...PLANNING }, (given) => [
    "dispatch",
    "plan",
    ...(given.unit ? [headOf(given.unit)] : []),
    ...flagsOf(given, PLANNING),
  ]),
  forwarding("execute-phase", "The same as auto, for one milestone", { unit, ...EXECUTING }, (given) => [
    "auto",
    ...(given.unit ? ["--resume", headOf(given.unit)] : []),
    ...flagsOf(given, EXECUTING),
  ]),
  forwarding(
    "health",
    "The same as doctor",
    { repair: { type: "flag", doc: "As doctor --fix" }, context: { type: "flag", doc: "As the command context" } },
    ({ repair, context }) => (context ? ["context"] : repair ? ["doctor", "--fix"] : ["doctor"]),
  ),
];

export const WORKFLOWS: Command[] = [
  command({
    name: "workflow",
    group: "Workflows",
    summary: "List, run and manage workflows",
    args: {
      words: words(
        "[run] <name> [text] [param=value...]; info, validate, new or uninstall <name>; install <source>; list; pause; status, resume or cancel [run]; approve or skip <run> <step>",
      ),
      all: { type: "flag", doc: "List the prompt-driven commands too" },
      global: { type: "flag", doc: "For new and uninstall: in ~/.gsd/workflows" },
      project: { type: "flag", doc: "For install: into this project, not ~/.gsd/workflows" },
      name: { type: "text", doc: "For install: the name to give it" },
      ...FLOW,
    },
    runsAgents: true,
    destroys: true,
    variant: ({ words: [action = "list"] = [], noGates }) => ({
      runsAgents: !WITHOUT_AGENTS.includes(action),
      forPeople: FOR_PEOPLE.includes(action) || noGates,
    }),
    load: async () => (await workflows()).workflow,
  }),
  command({
    name: "start",
    group: "Workflows",
    summary: "Start a workflow, such as bugfix, or with resume continue the last one",
    args: { words: words("Its name and what it is to do; or resume"), ...FLOW },
    runsAgents: true,
    variant: (given) => ({ runsAgents: given.words !== undefined, forPeople: given.noGates }),
    load: async () => (await workflows()).start,
  }),
  command({
    name: "templates",
    group: "Workflows",
    summary: "List the workflows, or describe one",
    args: { words: words("info <name>") },
    load: async () => (await workflows()).templates,
  }),
  command({
    name: "hooks",
    group: "Workflows",
    summary: "List the hooks, or accept this project's shell hooks",
    args: { action: { type: "text", positional: true, choices: ["list", "trust"], doc: "What to do (default: list)" } },
    variant: ({ action }) => ({ forPeople: action === "trust" }),
    load: async () => (await import("../handlers/hooks.ts")).hooks,
  }),
  command({
    name: "run-hook",
    group: "Workflows",
    summary: "Run a post-unit hook on one unit, and report its verdict",
    args: {
      name: { type: "text", positional: true, doc: "The hook" },
      type: { type: "text", positional: true, doc: "The unit's type, such as execute-task" },
      id: { type: "text", positional: true, doc: "Its id, such as M001/S01/T01" },
      ...MODEL,
    },
    runsAgents: true,
    load: async () => (await import("../handlers/hooks.ts")).runHook,
  }),
  command({
    name: "extensions",
    group: "Workflows",
    summary: "List and manage extensions",
    args: {
      action: {
        type: "text",
        positional: true,
        choices: ["list", "info", "install", "uninstall", "enable", "disable", "update", "validate"],
        doc: "What to do (default: list)",
      },
      subject: {
        type: "text",
        positional: true,
        doc: "An id; for install, a package, git URL or path; for validate, a path",
      },
      local: { type: "flag", short: "l", doc: "Install for this project only" },
    },
    variant: ({ action = "list" }) => ({ forPeople: !["list", "info"].includes(action) }),
    load: async () => (await import("../handlers/extensions.ts")).extensions,
  }),
  ...prompted,
  ...forwarded,
];
