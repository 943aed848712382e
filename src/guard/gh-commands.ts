/** Tells the `gh` commands that change something on GitHub from those that read. */
import { parseArgs } from "node:util";

const GROUPS = /^(pr|issue|release|gist|repo|label|project|workflow|run|cache|secret|variable|(ssh|gpg)-key)$/;
const READS = /^((\w+-)?list|ls|view|diff|status|checks|clone|download|watch|get)$/;

const text = (short: string) => ({ type: "string", short, multiple: true }) as const;
const OPTIONS = {
  repo: text("R"),
  method: text("X"),
  field: text("F"),
  "raw-field": text("f"),
  header: text("H"),
  jq: text("q"),
  template: text("t"),
  hostname: { type: "string" },
  input: { type: "string" },
} as const;

/** What `gh` with these arguments would write, such as `pr create` or `api`. Undefined where it only reads. */
export function ghWriteOf(args: string[]): string | undefined {
  const { values, positionals } = parseArgs({ args, options: OPTIONS, strict: false });
  const [group = "", verb = ""] = positionals;
  if (args.at(-1) === "--help") return undefined;
  if (group !== "api") return GROUPS.test(group) && verb && !READS.test(verb) ? `${group} ${verb}` : undefined;
  const fields = [values.field ?? [], values["raw-field"] ?? []].flat().map(String);
  // A query that comes from a file or a variable may be anything.
  const mutates = values.input || fields.some((field) => /^query=(\s*[@$`]|.*\bmutation\b)/s.test(field));
  const method = values.method?.at(-1) ?? (values.input || fields.length > 0 ? "POST" : "GET");
  return (positionals.includes("graphql") ? mutates : !/^=?(GET|HEAD)$/i.test(String(method))) ? "api" : undefined;
}
