import Type, { type Static, type TSchema } from "typebox";
import { Errors } from "typebox/schema";
import { parseDocument, stringify, visit } from "yaml";
import { headOf, tailOf } from "../core/ids.ts";
import { TASK_KINDS } from "../core/model.ts";
import { UserError } from "../core/stops.ts";

export const VIEWS_DIR = ".gsd/milestones";

export const milestoneView = (id: string, kind: string): string => `${VIEWS_DIR}/${id}/${id}-${kind}.md`;
export const sliceView = (id: string, sliceId: string, kind: string): string =>
  `${VIEWS_DIR}/${id}/slices/${sliceId}/${sliceId}-${kind}.md`;
export const taskView = (id: string, taskId: string, kind: string): string =>
  `${VIEWS_DIR}/${id}/slices/${headOf(taskId)}/tasks/${tailOf(taskId)}-${kind}.md`;

const text = Type.String();
const texts = Type.Array(text);
const maybe = Type.Optional;

/** What each view keeps in its front matter. The prose below it is for people. */
export const FRONT = {
  context: Type.Object({
    spec: text,
    last_criterion: Type.Integer(),
    setup: maybe(text),
    checks: texts,
    known_failures: Type.Record(text, texts),
    criteria: Type.Array(
      Type.Object({
        id: text,
        text,
        code: maybe(text),
        section: text,
        state: Type.Enum(["new", "covered", "context"]),
        removed: maybe(Type.Boolean()),
        waived: maybe(text),
      }),
    ),
  }),
  taskPlan: Type.Object({
    kind: Type.Enum([...TASK_KINDS]),
    check: text,
    planned_check: maybe(text),
    covers: texts,
    depends: texts,
    files: texts,
    behavior: texts,
    artifacts: texts,
    links: Type.Array(Type.Object({ from: text, uses: text })),
    dropped: maybe(text),
  }),
  taskSummary: Type.Object({
    verification_result: Type.Enum(["proven", "passed", "unverified"]),
    note: maybe(text),
    key_files: texts,
    weakened: texts,
    learned: texts,
    supersedes: Type.Array(Type.Object({ what: text, why: text })),
    replaces: texts,
  }),
  validation: Type.Object({
    criteria: Type.Array(Type.Object({ id: text, met: Type.Boolean(), evidence: text })),
    findings: texts,
    failed_checks: texts,
    measured: texts,
  }),
};

export type Front<Kind extends keyof typeof FRONT> = Static<(typeof FRONT)[Kind]>;

export const blocks = (...parts: (string | false | undefined)[]): string => `${parts.filter(Boolean).join("\n\n")}\n`;

export const withFront = (front: object, body: string): string =>
  `---\n${stringify(front, { lineWidth: 0, blockQuote: false, aliasDuplicateObjects: false })}---\n\n${body}`;

export function readDocument<Schema extends TSchema>(
  path: string,
  content: string,
  schema: Schema,
): { front: Static<Schema>; body: string } {
  const [head = "", yaml = ""] = /^---\n([\s\S]*?\n)---\n\n?/.exec(content) ?? [];
  const document = parseDocument(yaml);
  const refuse = (problem: string): UserError => new UserError(`${path}: ${problem}. Restore the file from git.`);
  if (document.errors[0]) throw refuse(document.errors[0].message.split("\n")[0] ?? "");
  visit(document, {
    Alias() {
      throw refuse("YAML aliases are not read");
    },
  });
  const front: unknown = document.toJS();
  const [, [error]] = Errors(schema, front);
  if (error) throw refuse(`the front matter${error.instancePath.replaceAll("/", " > ")} ${error.message}`);
  return { front: front as Static<Schema>, body: content.slice(head.length) };
}
