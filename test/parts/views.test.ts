import * as fc from "fast-check";
import { expect, test } from "vitest";
import { newMilestone, newTask } from "../../src/core/model.ts";
import { UserError } from "../../src/core/stops.ts";
import { oneLine } from "../../src/core/text.ts";
import { parseViews } from "../../src/views/parse.ts";
import { renderViews } from "../../src/views/render.ts";

const awkward = fc.constantFrom(
  "\n---\n",
  "**",
  "`",
  " `depends:[S09]`",
  "\n## Slices\n",
  "\n- [x] **T09: x**",
  "|",
  ": ",
  "#",
  "\t",
  "*a",
  "null",
  "\n## Notes\n\n",
  "```",
  "** — ",
  " `[sketch]`",
  "After this: ",
  "\0",
  "\x1b[1m",
  "\u2028",
);
const text = fc
  .array(
    fc.oneof(
      awkward,
      fc.string({ unit: "grapheme", maxLength: 6 }),
      fc.string({ unit: "binary", maxLength: 3 }).filter((value) => !value.includes("\r")),
    ),
    { maxLength: 5 },
  )
  .map((parts) => parts.join(""));
const line = text.map((value) => oneLine(`x${value}`));
const texts = fc.array(text, { maxLength: 2 });
const task = fc.record({
  title: line,
  do: text,
  check: text,
  files: texts,
  behavior: texts,
  summary: text,
  note: text,
  status: fc.constantFrom("pending", "landed"),
});

const milestones = fc
  .record({
    title: line,
    spec: text,
    criterion: text,
    evidence: text,
    assumption: line,
    slices: fc.array(fc.record({ title: line, demo: line, tasks: fc.array(task, { maxLength: 2 }) }), {
      minLength: 1,
      maxLength: 3,
    }),
  })
  .map(({ title, spec, criterion, evidence, assumption, slices }) =>
    newMilestone({
      ...{
        id: "M001",
        title,
        spec,
        source: "spec.md",
        target: "",
        status: "delivered",
        lastCriterion: 1,
        assumptions: [assumption],
      },
      baseline: { checks: [evidence], known: {}, bare: false, hasCode: true },
      criteria: [{ id: "C1", text: criterion, code: spec, section: title, state: "covered" }],
      reviews: [{ commit: "", verdicts: [{ id: "C1", met: true, evidence }], findings: [], broken: [], measured: [] }],
      slices: slices.map((slice, at) => ({
        id: `S0${at + 1}`,
        title: slice.title,
        demo: slice.demo,
        depends: at > 0 ? ["S01"] : [],
        sketch: slice.tasks.length === 0 ? ["C1"] : undefined,
      })),
      tasks: slices.flatMap((slice, at) =>
        slice.tasks.map(({ summary, note, ...fields }, position) => {
          const landed = {
            report: { summary, learned: [], supersedes: [{ what: note, why: summary }] },
            proof: { level: "proven", note, weakened: [], changed: [] },
            replaces: [],
          };
          return newTask({
            id: `S0${at + 1}/T0${position + 1}`,
            covers: ["C1"],
            ...fields,
            ...(fields.status === "landed" && landed),
          });
        }),
      ),
    }),
  );

test("parsing the views gives the plan back, proof included, whatever its text holds and however its lines end", async () => {
  await fc.assert(
    fc.property(milestones, fc.constantFrom("\n", "\r\n"), (milestone, lineEnd) => {
      const views = [...renderViews(milestone)].map(([path, content]) => [path, content.replaceAll("\n", lineEnd)]);
      expect(parseViews(new Map(views))).toEqual([milestone]);
    }),
  );
});

test("a mangled view is read or refused by name, and never crashes the parser", async () => {
  await fc.assert(
    fc.property(milestones, fc.nat(), fc.nat(), text, (milestone, pick, at, junk) => {
      const views = renderViews(milestone);
      const [path, content] = [...views][pick % views.size];
      views.set(path, content.slice(0, at % content.length) + junk + content.slice((at % content.length) + 3));
      try {
        parseViews(views);
      } catch (error) {
        expect([error instanceof UserError, error.message]).toEqual([
          true,
          expect.stringContaining(".gsd/milestones/M001/"),
        ]);
      }
    }),
  );
});

test("a task's plan cannot claim a status or a proof", async () => {
  const claim = "---\nstatus: landed\nproof: { level: proven }\n";
  await fc.assert(
    fc.property(milestones, (milestone) => {
      const views = renderViews(milestone);
      for (const [path, content] of views) {
        if (/T\d+-PLAN\.md$/.test(path)) views.set(path, content.replace("---\n", claim));
      }
      expect(parseViews(views)).toEqual([milestone]);
    }),
  );
});
