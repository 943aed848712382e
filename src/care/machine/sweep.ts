/** Looks for secrets in transcripts and logs. It says where they are, never what they are. */
import { createReadStream, existsSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { replaceFile } from "../../config/edit.ts";
import { messageOf } from "../../core/text.ts";
import type { Secrets } from "../../guard/secrets.ts";

const BATCH_CHARS = 1 << 18;
/** Lines that are scanned again with the next batch, so that no key is cut in two. */
const OVERLAP = 100;
const RECORDS = /\.(jsonl|json|log|md|txt)$/;
const IS_JSON = /\.jsonl?$/;
/** A file that changed more recently may still be in use. */
const SETTLED_MS = 3_600_000;

export interface Leak {
  file: string;
  kinds: string[];
  lines: number[];
}

/** Links are not followed. */
function filesIn(path: string): string[] {
  if (!statSync(path).isDirectory()) return [path];
  return readdirSync(path, { withFileTypes: true }).flatMap((entry) => {
    if (entry.isDirectory()) return /^(node_modules|\.git)$/.test(entry.name) ? [] : filesIn(join(path, entry.name));
    return entry.isFile() && RECORDS.test(entry.name) ? [join(path, entry.name)] : [];
  });
}

/** A JSON string as the rules expect text. Its length stays the same. */
const unescaped = (line: string): string =>
  line.replace(/\\([nrt"\\])/g, (pair, what) => ({ n: "\r\n", r: "  ", t: " \t", '"': ' "' })[what as string] ?? pair);

async function sweepFile(file: string, secrets: Secrets, signal: AbortSignal): Promise<Leak> {
  const [kinds, lines] = [new Set<string>(), new Set<number>()];
  let [batch, first, size]: [string[], number, number] = [[], 1, 0];
  const scan = async (): Promise<void> => {
    const found = await secrets.find(batch.join("\n"));
    for (const { what } of found) kinds.add(what);
    let start = 0;
    for (const [at, line] of found.length > 0 ? batch.entries() : []) {
      const end = start + line.length;
      if (found.some(({ index }) => index >= start && index <= end) || secrets.mask(line) !== line)
        lines.add(first + at);
      start = end + 1;
    }
    const kept = batch.slice(-OVERLAP);
    const again = kept.slice(kept.findLastIndex((line) => line.length > 200) + 1);
    [batch, first, size] = [again, first + batch.length - again.length, 0];
  };
  for await (const line of createInterface({ input: createReadStream(file), crlfDelay: Number.POSITIVE_INFINITY })) {
    signal.throwIfAborted();
    batch.push(IS_JSON.test(file) ? unescaped(line) : line);
    size += line.length + 1;
    if (size > BATCH_CHARS) await scan();
  }
  await scan();
  return { file: secrets.mask(file), kinds: [...kinds], lines: [...lines].sort((a, b) => a - b) };
}

/** String by string, so that it stays JSON. */
async function maskRecord(line: string, secrets: Secrets): Promise<string> {
  const strings: string[] = [];
  let record: unknown;
  try {
    record = JSON.parse(line, (_, value) => {
      if (typeof value === "string") strings.push(value);
      return value;
    });
  } catch {
    return secrets.redact(line);
  }
  await secrets.find(strings.join("\n"));
  return JSON.stringify(record, (_, value) => (typeof value === "string" ? secrets.mask(value) : value));
}

/** False where the file may be in use, and is left as it is. */
async function maskFile(file: string, { lines }: Leak, secrets: Secrets): Promise<boolean> {
  const { mode, atime, mtime, mtimeMs } = statSync(file);
  if (Date.now() - mtimeMs < SETTLED_MS) return false;
  const text = readFileSync(file, "utf8");
  const records = IS_JSON.test(file) ? text.split("\n") : undefined;
  if (records) for (const line of lines) records[line - 1] = await maskRecord(records[line - 1] ?? "", secrets);
  const masked = records?.join("\n") ?? (await secrets.redact(text));
  if (statSync(file).mtimeMs !== mtimeMs) return false;
  // A quiet run may have its log open still, and would go on writing to a file that was replaced.
  if (records) replaceFile(file, masked, mode);
  else writeFileSync(file, masked);
  // `--continue` takes the newest chat.
  utimesSync(file, atime, mtime);
  return true;
}

/** Searches `places`, and masks what it finds in those that are `rewritable` too. `leaks` is what is left. */
export async function sweep(places: string[], rewritable: string[], secrets: Secrets, signal: AbortSignal) {
  const [leaks, masked, unread]: [Leak[], Leak[], string[]] = [[], [], []];
  const swept = new Set<string>();
  const skip = (error: unknown): void => {
    signal.throwIfAborted();
    unread.push(secrets.mask(messageOf(error)));
  };
  const visit = async (file: string, mayRewrite: boolean): Promise<void> => {
    const leak = await sweepFile(file, secrets, signal);
    if (leak.lines.length === 0) return;
    const isRewritten = mayRewrite && (await maskFile(file, leak, secrets).catch(skip));
    const left = isRewritten ? await sweepFile(file, secrets, signal) : leak;
    if (left.lines.length > 0) leaks.push(left);
    else masked.push(leak);
  };
  for (const place of places.filter(existsSync)) {
    for (const file of (await Promise.try(filesIn, place).catch(skip)) ?? []) {
      if (!swept.has(file)) await visit(file, rewritable.includes(place)).catch(skip);
      swept.add(file);
    }
  }
  return { files: swept.size, leaks, masked, unread };
}
