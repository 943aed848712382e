/** Reads the two file formats into one draft. */
import { distance } from "fastest-levenshtein";
import { isMap, isNode, LineCounter, parseDocument } from "yaml";
import { UserError } from "../../core/stops.ts";
import { messageOf, oneLine, slug } from "../../core/text.ts";
import { type Draft, STEP_KEYS, WORKFLOW_KEYS } from "./model.ts";

export const invalid = (file: string, line: number, problem: string): UserError =>
  new UserError(`${file}:${line}: ${problem.replace(/(?<![?.])$/, ".")}`);

const GUARDS = ["changes", "proof", "verify", "sections"];

/** Unknown keys are ignored, as GSD 2's files have more. A slip in `changes` or `proof` must not switch a check off. */
export function misspelt(key: string): string | undefined {
  const meant = GUARDS.find((known) => known !== key && distance(key, known) <= (known.length > 5 ? 2 : 1));
  return meant ? `there is no key "${key}". Did you mean ${meant}?` : undefined;
}

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** `firstLine` is where `text` starts in its file. */
function yamlOf(file: string, text: string, firstLine = 1): { value: unknown; lineOf: Draft["lineOf"] } {
  const lineCounter = new LineCounter();
  const document = parseDocument(text, { lineCounter, prettyErrors: false, logLevel: "error" });
  const at = (offset = 0): number => lineCounter.linePos(offset).line + firstLine - 1;
  const lineOf: Draft["lineOf"] = (...path) => {
    const parent = document.getIn(path.slice(0, -1), true);
    const node = isMap(parent)
      ? parent.items.find(({ key }) => String(key) === path.at(-1))?.key
      : document.getIn(path, true);
    if (isNode(node)) return at(node.range?.[0]);
    return path.length > 1 ? lineOf(...path.slice(0, -1)) : firstLine;
  };
  const [error] = document.errors;
  if (error) throw invalid(file, at(error.pos[0]), `${error.message}. Correct the YAML there`);
  try {
    return { value: document.toJS(), lineOf };
  } catch (failure) {
    // The library reports a bad alias only when the value is read.
    const line = at(Math.max(0, text.search(/(?<=[:[,-]\s*)\*/)));
    throw invalid(file, line, `${messageOf(failure)}. Quote values that start with *`);
  }
}

export function readYaml(file: string, text: string): Draft {
  const { value: top, lineOf } = yamlOf(file, text);
  const fail = (problem: string, ...path: (string | number)[]): never => {
    throw invalid(file, lineOf(...path), problem);
  };
  if (!isRecord(top)) return fail("a workflow must hold version, name and steps");
  if (top.version !== 1) fail("version must be the number 1", "version");
  if (!top.name) fail("name is missing");
  const { steps } = top;
  const params = top.params ?? {};
  if (!isRecord(params)) return fail("params must map names to defaults", "params");
  if (!Array.isArray(steps) || steps.length === 0) return fail("steps must be a list of at least one step", "steps");
  for (const [at, step] of steps.entries()) {
    const missing = ["id", "name", "prompt"].find((key) => !step?.[key]);
    if (missing) fail(`this step has no ${missing}`, "steps", at);
  }
  return { top: { mode: "yaml-step", ...top }, params, steps, lineOf };
}

const lineAt = (text: string, offset: number): number => text.slice(0, offset).split("\n").length;

/** The process, cut at each heading `Phase N`. Such a section ends at the next heading of its level or above. */
function sectionsOf(body: string): { shared: string; own: Map<number, string> } {
  const own = new Map<number, string>();
  let shared = "";
  let open: { number: number; level: number } | undefined;
  let isCode = false;
  for (const line of body.split("\n")) {
    if (/^\s*(```|~~~)/.test(line)) isCode = !isCode;
    const [, marks, number] = (!isCode && /^(#+) +(?:phase +(\d+))?/i.exec(line)) || [];
    if (marks && number && marks.length <= (open?.level ?? 6)) open = { number: Number(number), level: marks.length };
    else if (marks && open && marks.length <= open.level) open = undefined;
    if (open) own.set(open.number, `${own.get(open.number) ?? ""}${line}\n`);
    else shared += `${line}\n`;
  }
  return { shared, own };
}

export function readMarkdown(file: string, text: string): Draft {
  const lines = new Map<string, number>();
  let body = text;
  const block = (tag: string): { text: string; line: number } | undefined => {
    const [open, close] = [`<${tag}>`, `</${tag}>`].map((mark) => text.search(new RegExp(`^[ \\t]*${mark}`, "im")));
    if (open === undefined || open < 0) return undefined;
    const start = text.indexOf(">", open) + 1;
    const end = close !== undefined && close > open ? close : text.indexOf(`</${tag}>`, start);
    if (end < 0) throw invalid(file, lineAt(text, open), `<${tag}> is never closed`);
    body = body.replace(text.slice(open, text.indexOf(">", end) + 1), "");
    return { text: text.slice(start, end), line: lineAt(text, open) };
  };
  /** Reads a line `key: value` if the key is one of `keys`. Prose may hold anything, so only the rest is YAML. */
  const take = (into: Record<string, unknown>, keys: object, row: string, line: number, prefix: string): void => {
    const [, given = "", value = ""] = /^\s*(?:[-*] +)?(\w+):(.*)$/.exec(row) ?? [];
    const key = given.toLowerCase();
    if (!Object.hasOwn(keys, key)) {
      if (misspelt(key)) throw invalid(file, line, misspelt(key) ?? "");
      return;
    }
    if (GUARDS.includes(key) && !value.trim()) throw invalid(file, line, `${key} needs its value on the same line`);
    const isProse = ["name", "description"].includes(key) || value.trim().startsWith("{{");
    into[key] = isProse ? value.trim() : yamlOf(file, value, line).value;
    lines.set(prefix + key, line);
  };

  const [meta, declared, phases] = ["template_meta", "params", "phases"].map(block);
  const top: Record<string, unknown> = { mode: "markdown-phase" };
  const single: Record<string, unknown> = {};
  for (const [at, row] of meta?.text.split("\n").entries() ?? []) {
    take(top, WORKFLOW_KEYS, row, (meta?.line ?? 0) + at, "");
    take(single, STEP_KEYS, row, (meta?.line ?? 0) + at, phases ? "meta." : "steps.0.");
  }
  const purpose = block("purpose")?.text ?? "";
  top.description ??= oneLine(purpose).split(/(?<=\.) /, 1)[0];
  const given = yamlOf(file, declared?.text ?? "", declared?.line);
  const params = given.value ?? (declared ? {} : { description: { doc: "What it is to do", positional: true } });
  if (!isRecord(params)) throw invalid(file, declared?.line ?? 1, "<params> must map names to defaults");

  const steps: Record<string, unknown>[] = [];
  const process = body.replace(/^\s*# .*\n|^<\/?(process|instructions)>$/gm, (found, _, at) =>
    at === 0 || found.startsWith("<") ? "" : found,
  );
  const { shared, own } = sectionsOf(process);
  const promptOf = (...parts: (string | undefined)[]): string =>
    [purpose, ...parts].flatMap((part) => part?.trim() || []).join("\n\n");
  for (const [at, row] of phases?.text.split("\n").entries() ?? []) {
    const line = (phases?.line ?? 0) + at;
    const [, number, rest = ""] = /^\s*(\d+)[.)]\s+(.*)$/.exec(row) ?? [];
    const last = steps.at(-1);
    if (!number && last) take(last, STEP_KEYS, row, line, `steps.${steps.length - 1}.`);
    if (!number) continue;
    const [name = "", ...about] = rest.split(/\s?[—–]|\s--?\s|:\s/);
    const earlier = steps.map(({ id }) => id);
    const section = own.get(Number(number));
    lines.set(`steps.${steps.length}`, line);
    const prompt = promptOf(...(section ? [shared, section] : [process])) || rest;
    steps.push({ id: slug(name), name: oneLine(about.join(" ")) || name.trim(), prompt, context_from: earlier });
  }
  if (phases && steps.length === 0) throw invalid(file, phases.line, '<phases> must hold lines like "1. name — text"');
  const lineOf: Draft["lineOf"] = (...path) =>
    path[0] === "params"
      ? given.lineOf(...path.slice(1))
      : (lines.get(path.join(".")) ?? lines.get(path.slice(0, 2).join(".")) ?? 1);
  if (top.mode === "markdown-phase" && steps.length > 0) {
    const stray = Object.keys(single).find((key) => !Object.hasOwn(WORKFLOW_KEYS, key));
    if (stray) throw invalid(file, lines.get(`meta.${stray}`) ?? 1, `${stray} belongs under a phase in <phases>`);
    // A file that says nothing of gates stops for approval between all its phases.
    if (top.gate === undefined) for (const step of steps.slice(0, -1)) step.gate ??= true;
    return { top, params, steps, lineOf };
  }
  if (top.mode === "auto-milestone" && top.hand_to && steps.length > 0) return { top, params, steps, lineOf };
  const prompt = promptOf(phases?.text, process) || top.description;
  if (!prompt) throw invalid(file, 1, "the file holds no instructions");
  return { top, params, steps: [{ ...single, id: "run", name: top.description || "Run it", prompt }], lineOf };
}
