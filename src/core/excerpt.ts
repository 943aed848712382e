import { wordsOf } from "./memory.ts";

const PART_LINES = 12;

/** The parts of `text` that share the rarest words with `about`, in their order, each after its line number. */
export function excerptOf(text: string, about: string, chars: number): string {
  const wanted = new Set(wordsOf(about));
  const lines = text.split("\n");
  const parts = Array.from({ length: Math.ceil(lines.length / PART_LINES) }, (_, at) => {
    const body = lines.slice(at * PART_LINES, (at + 1) * PART_LINES).join("\n");
    return { at, body, words: [...wanted.intersection(new Set(wordsOf(body)))] };
  });
  const spread = Map.groupBy(
    parts.flatMap(({ words }) => words),
    (word) => word,
  );
  const scores = parts.map(({ words }) => words.reduce((sum, word) => sum + 1 / (spread.get(word)?.length ?? 1), 0));
  // A part's neighbours come with it, and the first part shows the imports.
  const worth = (at: number): number =>
    (scores[at] ?? 0) + ((scores[at - 1] ?? 0) + (scores[at + 1] ?? 0)) / 2 + Number(at === 0);
  let room = chars;
  const chosen = new Set(
    parts
      .toSorted((a, b) => worth(b.at) - worth(a.at))
      .filter(({ at, body }) => {
        const fits = worth(at) > 0 && body.length + 20 < room;
        if (fits) room -= body.length + 20;
        return fits;
      })
      .map(({ at }) => at),
  );
  return parts
    .filter(({ at }) => chosen.has(at))
    .map(({ at, body }) => (chosen.has(at - 1) ? body : `[from line ${at * PART_LINES + 1}]\n${body}`))
    .join("\n")
    .trimEnd();
}
