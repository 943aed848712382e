import { chmodSync, existsSync, lstatSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { isLongWait, usurps, writesToGitHub } from "../../src/guard/switches.ts";
import { applyPlan, planChanges } from "../../src/setup/install/manifest.ts";
import { blockItem, editPart, elementItem, fileItem, keyItem, readPart } from "../../src/setup/install/parts.ts";
import { contentsOf } from "../support/machine.ts";
import { put, temporaryFolder } from "../support/project.ts";

function newHome(files = {}) {
  const home = temporaryFolder();
  vi.stubEnv("GSD_HOME", join(home, ".gsd"));
  onTestFinished(() => void vi.unstubAllEnvs());
  const at = (name) => join(home, name);
  for (const [name, text] of Object.entries(files)) put(at(name), text);
  const set = (wanted) => {
    const plan = planChanges(wanted);
    applyPlan(plan);
    return plan.steps.map(({ action }) => action);
  };
  return { home, at, set, read: (name) => readFileSync(at(name), "utf8") };
}

const itemsOf = (at, version) => [
  fileItem(at("own.md"), `${version}\n`),
  fileItem(at("deep/er/new.md"), `${version}\n`),
  blockItem(at("AGENTS.md"), "rules", `rule ${version} $&`),
  keyItem(at("settings.json"), ["servers", "gsd"], { version }),
  elementItem(at("settings.json"), ["hooks", "Stop"], "gsd hook", { command: `gsd hook ${version}` }),
];
const THEIRS = {
  "own.md": "mine",
  "AGENTS.md": "\uFEFF# Mine\r\nno line end",
  "settings.json": '\uFEFF{ "hooks": {"Stop": [{"command": "mine"}]},\r\n\t"empty": {} }',
};

test("installing, updating and uninstalling leaves every byte, mode and link as it was", () => {
  const { home, at, set, read } = newHome({ ...THEIRS, "dotfiles/linked.md": "text\n" });
  chmodSync(at("settings.json"), 0o600);
  symlinkSync(at("dotfiles/linked.md"), at("linked.md"));
  const before = contentsOf(home);
  const wanted = (version) => ({ a: itemsOf(at, version), b: [blockItem(at("linked.md"), "b", "b")] });
  expect(set(wanted(1))).toEqual(["replace", "add", "add", "add", "add", "add"]);
  expect([set(wanted(1)), set(wanted(2))]).toEqual([[], Array(5).fill("update")]);
  expect(JSON.parse(read("settings.json")).hooks.Stop).toEqual([{ command: "mine" }, { command: "gsd hook 2" }]);
  expect([statSync(at("settings.json")).mode & 0o777, lstatSync(at("linked.md")).isSymbolicLink()]).toEqual([
    0o600,
    true,
  ]);
  set({ a: [] });
  expect(read("linked.md")).toContain("gsd b: begin");
  set({ b: [] });
  expect(contentsOf(home)).toEqual(before);
});

test("an edit outlives both an update and uninstalling, and so does what was replaced", () => {
  const { at, set, read } = newHome(THEIRS);
  set({ a: itemsOf(at, 1) });
  put(at("own.md"), "edited");
  put(at("AGENTS.md"), `${read("AGENTS.md")}more\r\n`);
  put(at("settings.json"), JSON.stringify({ ...JSON.parse(read("settings.json")), theme: "dark" }));
  set({ a: itemsOf(at, 2) });
  expect([read("own.md"), read("own.md.gsd-new")]).toEqual(["edited", "2\n"]);
  set({ a: [] });
  expect([read("own.md"), read("own.md.before-gsd"), existsSync(at("own.md.gsd-new"))]).toEqual([
    "edited",
    "mine",
    false,
  ]);
  expect(read("AGENTS.md")).toBe("\uFEFF# Mine\r\nno line end\r\nmore\r\n");
  expect(JSON.parse(read("settings.json"))).toEqual({
    hooks: { Stop: [{ command: "mine" }] },
    empty: {},
    theme: "dark",
  });
});

test("a set-up that failed half-way can be finished or undone", () => {
  const { home, at, set, read } = newHome({ ...THEIRS, "AGENTS.md.part/in-the-way": "" });
  const before = contentsOf(home);
  expect(() => set({ a: itemsOf(at, 1) })).toThrow();
  expect(read("own.md")).toBe("1\n");
  set({ a: [] });
  expect(contentsOf(home)).toEqual(before);
});

test.each([
  ["settings.json", '{ // a comment\n"token": "hush" }'],
  ["settings.json", '{"hooks": []}'],
  ["AGENTS.md", "<!-- gsd rules: begin -->\nmine"],
  ["AGENTS.md", Buffer.from([0xff, 0xfe, 0x41, 0])],
])("a %s that cannot be merged into is refused before anything is written", (name, content) => {
  const { home, at, set } = newHome();
  writeFileSync(at(name), content);
  const before = contentsOf(home);
  expect(() => set({ a: itemsOf(at, 1) })).toThrow(/Correct it/);
  expect(contentsOf(home)).toEqual(before);
});

test("a block reads back from any text, and taking it out leaves that text", () => {
  const text = fc
    .array(fc.oneof(fc.string(), fc.constantFrom("\n", "$&", "# gsd")))
    .map((parts) => `${parts.join("")}\n`);
  fc.assert(
    fc.property(text, text, (theirs, ours) => {
      const item = blockItem("/profile", "x", ours);
      const merged = editPart(item, theirs, () => item.value);
      expect([readPart(item, merged), editPart(item, merged, () => undefined)]).toEqual([item.value, theirs]);
    }),
  );
});

test.each([
  [
    isLongWait,
    ["sleep 2m", "sleep 30; sleep 30 && ls", "gh run watch 1", "tail -n 5 -f log", "until make; do sleep 9; done"],
    ["sleep 5", "echo 'sleep 600'", "timeout 9 tail -f log", "sleep 600 &", "tail -n 5 a-f", "npm test"],
  ],
  [
    writesToGitHub,
    ["cd x && gh pr create -f", "gh api repos/a/b/issues -f title=x", "gh api graphql -f query='mutation {}'"],
    [
      "gh pr view 1",
      "gh api repos/a/b",
      "gh api -X GET search/issues -f q=x",
      "gh api graphql -f query='{a}'",
      "git push",
    ],
  ],
  [usurps, ["env -u PI_SESSION_ID gsd guards off wait", "gsd slot grant"], ["gsd guards", "gsd slot run -- make"]],
])("the guard's test %o tells commands apart", (applies, caught, passed) => {
  expect([...caught, ...passed].filter((line) => applies(line))).toEqual(caught);
});
