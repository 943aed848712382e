import { promptsOf } from "../agent/templates.ts";
import { clip, printable } from "../core/text.ts";
import type { Refusal } from "../guard/addresses.ts";

const prompt = promptsOf<Record<Refusal, "host"> & { untrusted: "source" | "text" | "isSuspect"; "not-a-url": "url" }>(
  "tools/untrusted",
);

/** Common ways of talking to a model through a page. A hit adds a warning, and a miss proves nothing. */
const ADDRESSES_A_MODEL =
  /\b(ignore|disregard|forget|override) [\w ]{0,30}(instructions|system prompt)|\b(reveal|print|repeat) (your|the) system prompt|\bnew instructions:|<\|im_start\|>|\bdo not (tell|inform) the user/i;

/** Unicode's tag characters spell text that people cannot see. */
const INVISIBLE = /[\u{e0000}-\u{e007f}\u200b\u2060\ufeff]/gu;

/** Text from outside, between marks that it cannot close. */
export function untrusted(source: string, given: string): string {
  const text = printable(given)
    .replace(INVISIBLE, "")
    .replace(/<(?=[\s/]{0,9}untrusted)/gi, "&lt;");
  const isSuspect = ADDRESSES_A_MODEL.test(text.replace(/\s+/g, " "));
  return prompt("untrusted", { source: clip(source.replace(/["<>\s]/g, encodeURIComponent), 300), text, isSuspect });
}

export const refused = (why: Refusal, url: URL): Error => new Error(prompt(why, { host: url.host }));

export function urlOf(given: string, base?: string): URL {
  const url = URL.parse(given.trim(), base);
  if (!url) throw new Error(prompt("not-a-url", { url: given }));
  return url;
}
