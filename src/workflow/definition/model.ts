/** What a workflow file says, whichever of the two formats it is in. `docs/workflows.md` explains each key. */
import Type, { type Static } from "typebox";
import { count, flag, kind, list, oneOf, text } from "../../config/settings/kinds.ts";
import { COMMIT_TYPES } from "../../core/commit-message.ts";
import { STAGES, type Stage } from "../../core/stages.ts";

export const MODES = ["oneshot", "yaml-step", "markdown-phase", "auto-milestone"] as const;
const INPUTS = [
  "milestone",
  "milestone?",
  "open-milestone",
  "status",
  "backlog",
  "history",
  "issues",
  "pulls",
  "pull",
  "file",
] as const;
export type Input = (typeof INPUTS)[number];

const maybe = Type.Optional;
const words = Type.String({ pattern: "\\S" });
const names = kind(Type.Union([words, Type.Array(words)]), "a text or a list of texts");
const scalar = Type.Union([Type.String(), Type.Number(), Type.Boolean(), Type.Null()]);
/** A number, or the parameter that gives it. */
const amount = Type.Union([count(1).schema, words]);
const size = maybe(Type.Number({ minimum: 0 }));

const verify = Type.Union([
  Type.Object({ policy: Type.Literal("content-heuristic"), minSize: size, pattern: maybe(Type.String()) }),
  Type.Object({ policy: Type.Literal("shell-command"), command: words }),
  Type.Object({ policy: Type.Literal("prompt-verify"), prompt: words }),
  Type.Object({ policy: Type.Literal("human-review") }),
]);

const param = Type.Object(
  {
    doc: maybe(Type.String()),
    default: maybe(scalar),
    required: maybe(Type.Boolean()),
    positional: maybe(Type.Boolean()),
    choices: maybe(Type.Array(Type.String())),
  },
  { additionalProperties: false },
);
export const PARAM = kind(Type.Union([scalar, param]), "a default, or {doc, default, required, positional, choices}");
export type RawParam = Static<typeof scalar> | Static<typeof param>;

/** Keys of a step that the workflow can also give, for all its steps. */
export const INHERITED = {
  changes: names,
  gate: flag,
  stage: oneOf(...(Object.keys(STAGES) as Stage[])),
  model: text,
};

export const STEP_KEYS = {
  ...INHERITED,
  id: kind(Type.String({ pattern: "^[\\p{L}\\p{N}_][\\p{L}\\p{N}_.-]*$" }), "a word of letters, digits, _, . and -"),
  name: text,
  prompt: kind(words, "text"),
  requires: names,
  depends_on: names,
  context_from: names,
  produces: names,
  sections: list,
  cites: flag,
  when: text,
  unless: text,
  optional: flag,
  proof: oneOf("fails", "passes", "fail-first", "mutation"),
  verify: kind(
    verify,
    "a policy: content-heuristic (minSize, pattern), shell-command (command), prompt-verify (prompt) or human-review",
  ),
  iterate: kind(Type.Object({ source: words, pattern: words, max: maybe(amount) }), "{source, pattern, max}"),
  again: kind(Type.Object({ from: words, until: words, rounds: amount }), "{from, until, rounds}"),
};

export const WORKFLOW_KEYS = {
  ...INHERITED,
  name: text,
  description: text,
  mode: oneOf(...MODES),
  artifact_dir: text,
  keep: text,
  show: text,
  setup: flag,
  commit_type: oneOf(...COMMIT_TYPES),
  inputs: kind(Type.Array(Type.Unsafe<Input>(oneOf(...INPUTS).schema)), `a list of: ${INPUTS.join(", ")}`),
  hand_to: kind(
    Type.String({ pattern: "^(auto|plan|replan|backlog) \\S+$" }),
    "auto, plan, replan or backlog, and then a file",
  ),
};

type Values<Keys extends Record<string, { value?: unknown }>> = { [Key in keyof Keys]?: Keys[Key]["value"] };
export type RawStep = Values<typeof STEP_KEYS>;
export type RawWorkflow = Values<typeof WORKFLOW_KEYS>;

export interface Param {
  name: string;
  doc: string;
  /** A parameter whose default is true or false is a flag. */
  default: string | boolean;
  required?: boolean;
  /** It takes the words that are not `name=value`. */
  positional?: boolean;
  choices?: string[];
}

export interface Step
  extends Omit<RawStep, "requires" | "depends_on" | "context_from" | "produces" | "changes" | "id" | "name"> {
  id: string;
  name: string;
  requires: string[];
  contextFrom: string[];
  produces: string[];
  /** Undefined where the file does not say, which allows any change. Empty allows none. */
  changes: string[] | undefined;
}

export interface Workflow extends Omit<RawWorkflow, keyof typeof INHERITED> {
  name: string;
  mode: (typeof MODES)[number];
  description: string;
  params: Param[];
  steps: Step[];
}

/** A file as a reader found it, before any check. */
export interface Draft {
  top: Record<string, unknown>;
  params: Record<string, unknown>;
  steps: Record<string, unknown>[];
  /** The line of a key, such as `steps`, 2, `verify`; or of the nearest thing around it. */
  lineOf(...path: (string | number)[]): number;
}

export const mayChange = ({ changes }: Step): boolean => changes === undefined || changes.length > 0;

/** The two words of `hand_to`. */
export function handingOf({ hand_to }: Workflow): { command: string; file: string } {
  const [command = "", file = ""] = hand_to?.split(" ") ?? [];
  return { command, file };
}
