import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test, vi } from "vitest";
import { loadPreferences, parsePreferences } from "../../src/config/preferences.ts";
import { UserError } from "../../src/core/stops.ts";
import { frontMatter, put, temporaryFolder } from "../support/project.ts";

test.each([
  ["---\nversion: 1\ngit: [\n---\n", /^P.md:[34]: /],
  ["---\nversion: 1\nbudget_ceiling: lots\n---\n", 'P.md:3: budget_ceiling must be a number above 0, not "lots".'],
  [
    "---\ngit:\n  isolaton: none\n---\n",
    'P.md:3: there is no preference "git.isolaton". Did you mean "git.isolation"?',
  ],
  ["---\nisolation: none\n---\n", 'Did you mean "git.isolation"?'],
  ["---\nBudget_Ceiling: 3\n---\n", 'Did you mean "budget_ceiling"?'],
  ["---\nbudget_ceiling: 3\n", "never closed"],
])("%j is refused with its place", (text, error) => expect(() => parsePreferences("P.md", text)).toThrow(error));

test("sections read like front matter, and an unrelated key only warns", () => {
  expect(parsePreferences("P.md", "# Mine\n\n## Git\n- isolation: none\n\n## Colour\nblue\n")).toEqual({
    values: { "git.isolation": "none" },
    warnings: [expect.stringContaining('P.md:6: the unknown preference "colour"')],
  });
});

test("the project's file overrides the global one key by key, and adds to its lists", () => {
  const folder = temporaryFolder();
  vi.stubEnv("GSD_HOME", join(folder, "home"));
  put(
    join(folder, "home/PREFERENCES.md"),
    frontMatter({ verification_commands: ["a"], git: { isolation: "none", merge_strategy: "merge" } }),
  );
  put(
    join(folder, ".gsd/PREFERENCES.md"),
    `\ufeff${frontMatter({ verification_commands: ["b", "a"], git: { isolation: "branch" } }).replaceAll("\n", "\r\n")}`,
  );
  expect(loadPreferences(folder).values).toMatchObject({
    verification_commands: ["a", "b"],
    "git.isolation": "branch",
    "git.merge_strategy": "merge",
    per_unit_turn_cap: 200,
  });
  vi.unstubAllEnvs();
});

test("any file is read or refused, and never crashes the parser", async () => {
  const piece = fc.oneof(
    fc.constantFrom("---\n", "\n", "git:", "  ", "- ", "## ", "models:", "version: ", "*a", "&a ", "[", "{", "? "),
    fc.string({ maxLength: 4 }),
  );
  await fc.assert(
    fc.property(fc.array(piece), (pieces) => {
      try {
        parsePreferences("P.md", `---\n${pieces.join("")}\n---\n`);
      } catch (error) {
        expect(error).toBeInstanceOf(UserError);
      }
    }),
    { numRuns: 1000 },
  );
});
