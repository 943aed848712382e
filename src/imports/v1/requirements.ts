import { numbered } from "../../core/ids.ts";
import { blocks } from "../../views/document.ts";
import { linesOf } from "../../views/outline.ts";

const ID = String.raw`[A-Z][A-Z0-9]*(?:-[A-Z0-9]+)*-?\d+[a-z]?`;
const ENTRY = new RegExp(
  String.raw`^(?:[-*+] +|#{3,4} +)(?:\[(.)\] *)?([✅✓⏳✗] *)?\**(${ID})\** *[:–—-]\** *(.+)$`,
  "u",
);

/**
 * v1's requirements in the form of `.gsd/REQUIREMENTS.md`, the current ones first in `texts`. `ownerOf` finds the slice
 * for a requirement's old id and the phase that a table gives it.
 */
export function convertRequirements(
  texts: string[],
  ownerOf: (id: string, phase: string | undefined) => { name: string; isDone: boolean } | undefined,
): string | undefined {
  const entries = new Map<string, string[]>();
  for (const text of texts) {
    const phases = new Map(
      [...text.matchAll(/^\| *(\S+) *\|.*?Phase (\d[\d.]*)/gm)].map(([, id, phase]) => [id, phase]),
    );
    let group = "";
    let open: string[] | undefined;
    for (const line of linesOf(text)) {
      const [, box = "", mark = "", id, words = ""] = ENTRY.exec(line) ?? [];
      if (line.startsWith("## ")) group = line;
      if (!id) {
        if (/^[#|]/.test(line)) open = undefined;
        else if (line.trim() && !/^(---|\*[^* ]|\*\*Coverage)/.test(line)) open?.push(line.trim());
        continue;
      }
      const owner = ownerOf(id, phases.get(id));
      const isLater = /deferred|future|later/i.test(group) || (/\bv(?![01]\b)\d/.test(group) && !owner && box === "");
      const statuses = {
        "out-of-scope": /out of scope/i.test(group) || mark.includes("✗"),
        validated: /[x✅✓]/i.test(box + mark) || /validated/i.test(group) || owner?.isDone,
        deferred: isLater,
      };
      const status = Object.entries(statuses).find(([, holds]) => holds)?.[0] ?? "active";
      open = [
        words,
        "",
        `- Status: ${status}`,
        `- Legacy ID: ${id}`,
        ...(owner ? [`- Primary owning slice: ${owner.name}`] : []),
        "",
      ];
      if (!entries.has(`${id} ${words}`)) entries.set(`${id} ${words}`, open);
    }
  }
  const sections = [...entries.values()].map(
    (lines, at) => `### ${numbered("R", at + 1, 3)} — ${lines.join("\n").trim()}`,
  );
  return sections.length > 0 ? blocks("# Requirements", ...sections) : undefined;
}
