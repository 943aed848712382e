import Type, { type Static, type TObject, type TSchema } from "typebox";
import { Errors } from "typebox/schema";
import { parseDocument, stringify, visit } from "yaml";
import { headOf, tailOf } from "../core/ids.ts";
import { type Milestone, TASK_KINDS } from "../core/model.ts";
import { UserError } from "../core/stops.ts";
import { oneLine } from "../core/text.ts";

export const VIEWS_DIR = ".gsd/milestones";

export const milestoneView = (id: string, kind: string): string => `${VIEWS_DIR}/${id}/${id}-${kind}.md`;
export const sliceView = (id: string, sliceId: string, kind: string): string =>
  `${VIEWS_DIR}/${id}/slices/${sliceId}/${sliceId}-${kind}.md`;
export const taskView = (id: string, taskId: string, kind: string): string =>
  `${VIEWS_DIR}/${id}/slices/${headOf(taskId)}/tasks/${tailOf(taskId)}-${kind}.md`;

/** Where the spec and its criteria are rendered. A `CONTEXT` that is the user's own writing is never rendered over. */
export const specView = ({ id, source, imported }: Pick<Milestone, "id" | "source" | "imported">): string =>
  milestoneView(id, imported || source.endsWith(`${id}-CONTEXT.md`) ? "SPEC" : "CONTEXT");

/** Where a file of GSD 2 is kept once a view has taken its place. */
export const keptAt = (path: string): string => path.replace(/^(\.gsd\/milestones\/[^/]+)/, "$1/imported");

export const milestoneIdOf = (path: string): string | undefined =>
  /^\.gsd\/milestones\/([MQ]\d+[\w-]*)\//.exec(path)?.[1];

/** Whether an edit to this view can change the plan. The others record what happened. */
export const isEditable = (path: string): boolean => /-(ROADMAP|PLAN|CONTEXT|SPEC|RESEARCH)\.md$/.test(path);

const text = Type.String();
const texts = Type.Array(text);
const maybe = Type.Optional;

/** What each view keeps in its front matter. The prose below it is for people. */
export const FRONT = {
  context: Type.Object({
    spec: text,
    last_criterion: Type.Integer(),
    imported: maybe(Type.Boolean()),
    depends_on: maybe(texts),
    setup: maybe(text),
    scaffold: maybe(Type.Boolean()),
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
    verification_result: Type.Enum(["proven", "passed", "unverified", "imported"]),
    note: maybe(text),
    key_files: texts,
    weakened: texts,
    learned: texts,
    supersedes: Type.Array(Type.Object({ what: text, why: text })),
    replaces: texts,
  }),
  validation: Type.Object({
    criteria: Type.Array(
      Type.Object({ id: text, met: Type.Boolean(), evidence: text, unreviewed: maybe(Type.Boolean()) }),
    ),
    findings: texts,
    failed_checks: texts,
    measured: texts,
  }),
};

export type Front<Kind extends keyof typeof FRONT> = Static<(typeof FRONT)[Kind]>;

/** Only the keys that a schema names, in its order. */
export const fieldsOf = <Schema extends TObject>(schema: Schema, source: Static<Schema>): Static<Schema> =>
  Object.fromEntries(Object.keys(schema.properties).map((key) => [key, Object(source)[key]])) as Static<Schema>;

export const bullets = (items: string[]): string => items.map((item) => `- ${oneLine(item)}`).join("\n");
export const section = (title: string, body: string): string => body && `## ${title}\n\n${body}`;
export const box = (isDone: boolean): string => (isDone ? "[x]" : "[ ]");

export const blocks = (...parts: (string | false | undefined)[]): string => `${parts.filter(Boolean).join("\n\n")}\n`;

export const withFront = (front: object, body: string): string =>
  `---\n${stringify(front, { lineWidth: 0, blockQuote: false, aliasDuplicateObjects: false })}---\n\n${body}`;

/** The front matter, with its two rules. */
export const frontOf = (content: string): string => /^---\n[\s\S]*?\n---\n/.exec(content)?.[0] ?? "";

export function readDocument<Schema extends TSchema>(
  path: string,
  content: string,
  schema: Schema,
  advice = "Correct the file, or restore it from git.",
): { front: Static<Schema>; body: string } {
  const head = frontOf(content);
  const document = parseDocument(head.slice(4, -4));
  const refuse = (problem: string): UserError => new UserError(`${path}: ${problem}. ${advice}`);
  if (document.errors[0]) throw refuse(document.errors[0].message.split("\n")[0] ?? "");
  visit(document, {
    Alias() {
      throw refuse("YAML aliases are not read");
    },
  });
  const front: unknown = document.toJS();
  const [, [error]] = Errors(schema, front);
  if (error) throw refuse(`the front matter${error.instancePath.replaceAll("/", " > ")} ${error.message}`);
  return { front: front as Static<Schema>, body: content.slice(head.length).replace(/^\n/, "") };
}

/** A body is `# Id: Title`, an empty line and free text. */
export function titled(body: string): { title: string; text: string } {
  const [head = "", title = ""] = /^\n*# [^:\n]*: ?([^\n]*)\n\n?/.exec(body) ?? [];
  return { title, text: body.slice(head.length).replace(/\n$/, "") };
}

/** What a person wrote into the view of a milestone or slice. It is guidance that starts with that id. */
export const notesOn = ({ guidance }: Milestone, id: string): string =>
  guidance
    .filter((entry) => entry.startsWith(`${id}: `))
    .map((entry) => entry.slice(id.length + 2))
    .join("\n\n");
