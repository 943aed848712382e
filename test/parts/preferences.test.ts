import { join } from "node:path";
import * as fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { setPreference } from "../../src/config/edit.ts";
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
  [Buffer.from("---\nbudget_ceiling: 3\n---\n", "utf16le").toString(), "is not UTF-8"],
])("%j is refused with its place", (text, error) => expect(() => parsePreferences("P.md", text)).toThrow(error));

test.each([
  "# Mine\n\n---\nbudget_ceiling: 3\n---\n## Notes\n",
  "<!-- Mine -->\n---\nbudget_ceiling: 3\n---\n## Notes\n",
  "budget_ceiling: 3\n## a comment\n",
  "---\nbudget_ceiling:\u00a03\n---\n",
  "# Mine\n---\n## Budget Ceiling\n3\n",
])("the setting in %j is not lost", (text) =>
  expect(parsePreferences("P.md", text).values).toEqual({ budget_ceiling: 3 }),
);

test("sections read like front matter, and an unrelated key only warns", () => {
  expect(parsePreferences("P.md", "# Mine\n\n## Git\n- isolation: none\n\n## Colour\nblue\n")).toMatchObject({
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

function load(global, project) {
  const folder = temporaryFolder();
  vi.stubEnv("GSD_HOME", join(folder, "home"));
  onTestFinished(() => void vi.unstubAllEnvs());
  put(join(folder, "home/PREFERENCES.md"), frontMatter(global));
  put(join(folder, ".gsd/preferences.md"), frontMatter(project));
  return loadPreferences(folder);
}

test("each value has its origin, a mode yields to both files, and keys with no effect are told apart", () => {
  const team = load({ budget_ceiling: 3, uok: { enabled: true } }, { mode: "team", git: { snapshots: true } });
  expect(team.values.unique_milestone_ids).toBe(true);
  expect(team.origins).toMatchObject({
    unique_milestone_ids: "mode",
    per_unit_turn_cap: "default",
    budget_ceiling: { file: expect.stringContaining("home/PREFERENCES.md"), line: 2 },
  });
  expect(team.inert).toMatchObject([
    { key: "uok", line: 3 },
    { key: "git.snapshots", line: 4 },
  ]);
  expect(load({ unique_milestone_ids: false }, { mode: "team" }).values.unique_milestone_ids).toBe(false);
});

test("some blocks of the project replace the global ones whole", () => {
  const { values } = load(
    { context_management: { observation_mask_turns: 3 } },
    { context_management: { observation_masking: false } },
  );
  expect(values["context_management.observation_mask_turns"]).toBe(8);
});

test("a harmless key at the wrong level warns and names its home, and a deprecated one is still read", () => {
  const text = frontMatter({ require_slice_discussion: true, git: { commit_docs: false, commit_type: {} } });
  const { values, warnings } = parsePreferences("P.md", text);
  expect(values).toEqual({ "git.commit_plans": false });
  expect(warnings).toEqual([
    expect.stringContaining('"phases.require_slice_discussion"'),
    expect.stringContaining("P.md:4: git.commit_docs is deprecated"),
  ]);
});

test("prose around the settings of a section is passed over", () => {
  const text = [
    "## Git\nWe squash, mostly.\n* isolation: none\n\n---",
    "## Models\n> Note: cheap first.\n```yaml\nmodels:\n  planning: a/b\n```",
    "## Budget Ceiling\n```yaml\nspending:\n  most: 3\n```",
    "## Custom Instructions\n- Be brief\n## Per Unit Turn Cap\n7\n## Notes\nAny: thing: [at all",
  ].join("\n");
  const { values, warnings } = parsePreferences("P.md", text);
  expect(values).toEqual({
    "git.isolation": "none",
    "models.planning": "a/b",
    custom_instructions: ["Be brief"],
    per_unit_turn_cap: 7,
  });
  expect(warnings).toEqual([expect.stringContaining('"spending"'), expect.stringContaining('"notes"')]);
});

test("a change goes to the file that is read, also where that is the oldest kind", () => {
  const home = temporaryFolder();
  vi.stubEnv("HOME", home).stubEnv("GSD_HOME", "");
  onTestFinished(() => void vi.unstubAllEnvs());
  put(join(home, ".pi/agent/gsd-preferences.md"), frontMatter({ budget_ceiling: 3 }));
  setPreference("global", "language", "German");
  expect(loadPreferences(undefined).values).toMatchObject({ budget_ceiling: 3, language: "German" });
});
