/** Looks for secrets in transcripts and logs. It says where they are, never what they are. */
import { createReadStream, existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { messageOf } from "../../core/text.ts";
import type { Secrets } from "../../guard/secrets.ts";

const BATCH_CHARS = 1 << 18;
/** Lines that are scanned again with the next batch, so that no key is cut in two. */
const OVERLAP = 100;
const RECORDS = /\.(jsonl|json|log|md|txt)$/;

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
    batch.push(/\.jsonl?$/.test(file) ? unescaped(line) : line);
    size += line.length + 1;
    if (size > BATCH_CHARS) await scan();
  }
  await scan();
  return { file: secrets.mask(file), kinds: [...kinds], lines: [...lines].sort((a, b) => a - b) };
}

export async function sweep(places: string[], secrets: Secrets, signal: AbortSignal) {
  const [leaks, unread]: [Leak[], string[]] = [[], []];
  const swept = new Set<string>();
  const skip = (error: unknown): void => {
    signal.throwIfAborted();
    unread.push(secrets.mask(messageOf(error)));
  };
  for (const place of places.filter(existsSync)) {
    for (const file of (await Promise.try(filesIn, place).catch(skip)) ?? []) {
      const leak = !swept.has(file) && (await sweepFile(file, secrets, signal).catch(skip));
      if (leak && leak.lines.length > 0) leaks.push(leak);
      swept.add(file);
    }
  }
  return { files: swept.size, leaks, unread };
}
