import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Git } from "../../src/git/git.ts";
import { initConfig, loadConfig } from "../../src/todo/config.ts";
import { sortEdits } from "../../src/todo/edits.ts";
import { historyOf, kindOf, nextStep } from "../../src/todo/history.ts";
import { itemsOf, openItems, ticked, withLearnings, withoutNewTicks } from "../../src/todo/items.ts";
import { openCheckout } from "../../src/todo/outlook.ts";
import { put, temporaryFolder } from "../support/project.ts";

const PLAN = `# Plan

## Action Items

- [x] One
### Group
- [ ] Two
  - [x] A part
  - [ ] Another
  \`\`\`md
  - [ ] An example
  \`\`\`
> Feedback
<!--
- [ ] Commented out
-->
- [x](https://example.com) is a link
- [ ] Three

## Open questions (1)

- [ ] Yes?
`;

describe("items", () => {
  test.each([
    ["as it is", PLAN],
    ["with a BOM and CRLF", `\ufeff${PLAN.replaceAll("\n", "\r\n")}`],
    ["with CR", PLAN.replaceAll("\n", "\r")],
    [
      "with other bullets and capitals",
      PLAN.replaceAll("- [", "• [").replaceAll("[x] ", "[X] ").replace("questions", "Questions:"),
    ],
    ["numbered, with tabs", PLAN.replaceAll("- [", "1.\t[").replace(/^ {2}/gm, "\t")],
    ["with hard spaces", PLAN.replaceAll(" ", "\u00a0")],
    ["with spaces left out", PLAN.replaceAll("- [ ] ", "-[]").replace(/# /g, "#")],
    ["with pasted colours and zero-width spaces", PLAN.replace(/^- .*/gm, "\u001b[1m\u200b$&\u001b[0m")],
    ["with a code block left open", PLAN.replace("- [ ] Three", "```sh\n$&")],
    ["with underlined headings", PLAN.replace(/^## (.*)/gm, "$1\n---")],
    ["indented as a whole", PLAN.replace(/^(?=.)/gm, "  ")],
  ])("a plan reads the same %s", (_, text) => {
    const items = itemsOf(text);
    expect(items.map(({ number, title, open }) => [number, title, open.length])).toEqual([
      [1, "One", 0],
      [2, "Two", 2],
      [3, "Three", 1],
    ]);
    expect(items[1].text).toContain("Feedback");
    expect(openItems(ticked(text, items[1])).map(({ title }) => title)).toEqual(["Three"]);
  });

  test("in any text, a tick closes its item and no other, and notes and unearned ticks change no item", () => {
    const pieces = [
      "- [ ] ",
      "* [x] ",
      "[]",
      "\n",
      "\r\n",
      "  ",
      "```",
      "~~~",
      "<!--",
      "-->",
      "# ",
      "Learnings",
      "Open questions",
      "---",
      "> ",
      "é$1",
      "a",
    ];
    const text = fc.array(fc.constantFrom(...pieces), { maxLength: 40, size: "max" }).map((parts) => parts.join(""));
    const state = (source) => itemsOf(source).map(({ title, open }) => [title, open.length > 0]);
    const property = fc.property(text, text, (source, note) => {
      const [item] = openItems(source);
      expect(state(withLearnings(source, [note]))).toEqual(state(source));
      if (!item) return;
      const after = ticked(source, item);
      expect(state(after)).toEqual(state(source).with(item.number - 1, [item.title, false]));
      expect(after.replace(/\[[\sx]*\]/g, "")).toBe(source.replace(/\[[\sx]*\]/g, ""));
      expect(openItems(withoutNewTicks(after, source)).length).toBeGreaterThanOrEqual(
        Math.min(1, openItems(source).length),
      );
    });
    fc.assert(property, { seed: 1, numRuns: 1500 });
  });
});

test.each([
  ["🌱", "- [ ] a", "plan"],
  ["🌱👷", "- [ ] a", "plan"],
  ["🌱", "# TODO\n\n-\n", "idle"],
  ["🌱🤖", "- [ ] a", "build"],
  ["🌱🤖", "Which one?", "idle"],
  ["🌱🤖👷", "- [ ] a", "build"],
  ["🌱🤖🤦", "- [ ] a", "plan"],
  ["🌱🤖🤦👷🤦", "- [ ] a", "plan"],
  ["🌱🤖👷🤦", "- [ ] a", "build"],
  ["🌱🤖🔨🤦🤦", "- [ ] a", "build"],
  ["🌱🤖🔨🤦👷", "- [x] a", "plan"],
  ["🌱🤖🔨👷", "- [x] a", "cleanup"],
  ["🤦👷", undefined, "plan"],
  ["👷", undefined, "idle"],
])("after %s with %j comes %s", (prefixes, text, kind) => {
  expect(
    nextStep(
      [...prefixes].map((prefix) => ({ kind: kindOf(prefix) })),
      "TODO.md",
      text,
    ).kind,
  ).toBe(kind);
});

function repository(script) {
  const dir = temporaryFolder();
  const env = { PATH: process.env.PATH, HOME: dir };
  const sh = (command) =>
    execFileSync("bash", ["-ec", command], { cwd: dir, env, stdio: "pipe" }).toString("latin1").trimEnd();
  sh(`git init -qb trunk; git config user.name T; git config user.email t@example.invalid; ${script}`);
  return { dir, sh, git: new Git(dir) };
}

test("the history starts at the plan file's last arrival, and other commits count only if they change it", async () => {
  const { git, sh } = repository(`save() { echo $RANDOM >> $1; git add -A; git commit -qm "$2"; }
    save TODO.md '🌱 old'; git rm -q TODO.md; git commit -qm '🧹'; save code '🤦 note'; git tag loose
    git switch -qc side; save TODO.md ideas; git switch -q trunk; git merge -q --no-ff side -m merge
    save TODO.md '🤖 plan'; save code mine; save TODO.md reworded; save TODO.md '🔨 build'`);
  const kinds = async (at, hasFile, of = git) => (await historyOf(of, at, "TODO.md", hasFile)).map(({ kind }) => kind);
  expect(await kinds("HEAD", true)).toEqual(["seed", "plan", "human", "build"]);
  expect(await kinds("loose", false)).toEqual(["human"]);
  sh('git clone -q --depth 1 "file://$PWD" shallow');
  expect(await kinds("HEAD", true, new Git(join(git.cwd, "shallow")))).toEqual(["build"]);
});

test("edits are sorted hunk by hunk, byte for byte, with the index and the files left alone", async () => {
  const { git, sh, dir } = repository(`echo plan > TODO.md; seq 40 | sed 's/$/ \\xe9\\r/' > mixed; seq 100 140 > old
    (echo 'TODO: old'; seq 200 220) > moved; printf '\\0a' > image; echo gone > gone; echo 'prefix: 1' > plain
    git add -A; git commit -qm start
    echo '> more' >> TODO.md; sed -i '2s/^/staged /' mixed; git add mixed; sed -i '20s/^/# fixme: why\\n/; 39d' mixed
    mv old 'néw "name"'; sed -i '1s/^/HACK: /; 40s/^/x/' néw*; git mv moved elsewhere; printf '\\0\\nTODO: b' > image; rm gone
    echo 'prefix: 2' > plain; chmod +x plain; echo 'XXX: new' > note; ln -s note link
    mkdir node_modules; touch node_modules/x .TODO.md.swp .env.example .env; git add .env; git init -q inner; truncate -s 26M big`);
  const before = sh("cksum .git/index; git --no-optional-locks status --porcelain");
  const { drafts, warnings } = await sortEdits(git, await git.treeOf("HEAD"), "TODO.md");
  expect(drafts.map(({ kind, files }) => [kind, files])).toEqual([
    ["human", ["TODO.md"]],
    ["human", ["mixed", "note", 'old -> néw "name"']],
    ["fix", [".env.example", "moved -> elsewhere", "gone", "image", "link", "mixed", 'néw "name"', "plain"]],
  ]);
  const changed = (from, to) =>
    sh(`git diff -U0 ${from} ${to} -- mixed | grep -a '^[-+][^-+]'`)
      .split(/\r?\n|\r/)
      .filter(Boolean);
  expect(changed("HEAD", drafts[1].tree)).toEqual(["+# fixme: why"]);
  expect(changed(drafts[1].tree, drafts[2].tree)).toEqual(["-2 é", "+staged 2 é", "-39 é"]);
  expect(warnings.map((text) => text.split(" ")[0]).sort()).toEqual([".env", "big", "inner/"]);
  expect(sh("cksum .git/index; git --no-optional-locks status --porcelain")).toBe(before);

  const open = () => openCheckout(dir, { file: "TODO.md" });
  put(join(dir, "TODO.md"), Buffer.from("\ufeff- [ ] a", "utf16le"));
  await expect(open()).rejects.toThrow("Save it as UTF-8");
  sh("git rev-parse HEAD > .git/MERGE_HEAD");
  await expect(open()).rejects.toThrow("Finish or abort it");
});

test("a marker's hunk lands on its own line among lines that are all alike", async () => {
  const { git, sh } = repository(`yes same | head -60 > a; printf end >> a; git add -A; git commit -qm start
    sed -i '1s/^/one\\ntwo\\n/; 20s/^/FIX: a\\n/; 35s/^/three\\n/; 50s/^/FIX: b\\n/' a`);
  const { drafts } = await sortEdits(git, await git.treeOf("HEAD"), "TODO.md");
  expect(sh(`git show ${drafts[0].tree}:a | grep -nv same`)).toBe("20:FIX: a\n51:FIX: b\n63:end");
});

test("a marked file that replaces a folder takes the other edits into its commit", async () => {
  const { git } = repository("mkdir a; seq 9 > a/b; git add -A; git commit -qm start; rm -r a; echo 'TODO: x' > a");
  const { drafts } = await sortEdits(git, await git.treeOf("HEAD"), "TODO.md");
  expect(drafts.map(({ kind, files }) => [kind, files])).toEqual([["human", ["a", "a/b"]]]);
});

describe("settings", () => {
  function home(files = {}) {
    const folder = temporaryFolder();
    vi.stubEnv("HOME", folder).stubEnv("XDG_CONFIG_HOME", "");
    onTestFinished(() => void vi.unstubAllEnvs());
    for (const [path, content] of Object.entries({ "work/app/src/x": "", ...files })) put(join(folder, path), content);
    return { folder, load: () => loadConfig(join(folder, "work/app/src")) };
  }

  test("the nearest project file beats the user's three, key by key, however each was saved", async () => {
    const { load } = home({
      "work/app/.gtdrc.json": '\ufeff{\r\n  // Ours\r\n  "file": ".\\\\docs\\\\PLAN.md", "agent": "pi",\r\n}',
      "work/.gtdrc.json": '{ "commitPrompt": "hidden by the nearer file" }',
      ".config/gtd/.gtdrc.yml": "\ufefffile: a\r\ntestCmd: b\r\n",
      ".config/gtd.config.mjs": 'export default { file: "c", testCmd: "c", testRetries: 0 };',
      ".gtdrc": '{ "testCmd": "d", "testRetries": 4, "modelPlan": "d/d" }',
    });
    const { config, warnings } = await load();
    expect(config).toMatchObject({
      file: "docs/PLAN.md",
      testCmd: "b",
      testRetries: 0,
      modelPlan: "d/d",
      agentInactivityTimeout: 300,
    });
    expect(config.commitPrompt).toBeUndefined();
    expect(warnings).toEqual([expect.stringContaining('the key "agent" is unknown')]);
  });

  test.each([
    ['{\n"file" "a" }', /\.gtdrc\.json cannot be read.* at 2:8/],
    ['{ "testRetries": -1 }', "testRetries must be >= 0"],
    ['{ "testCommand": "x" }', 'Did you mean "testCmd"?'],
    ['{ "file": "a/../../b" }', "file must be a relative path"],
    ["[1]", "keys and values"],
  ])("%j is refused", async (content, message) => {
    await expect(home({ "work/.gtdrc.json": content }).load()).rejects.toThrow(message);
  });

  test("init writes a file that loads and its schema, once", async () => {
    const { folder, load } = home();
    expect(initConfig(folder, { global: true })).toContain(`Wrote ${folder}/.config/gtd/.gtdrc.json`);
    expect(initConfig(folder, { global: true })).toContain("exists already");
    const { config, warnings } = await load();
    const schema = JSON.parse(readFileSync(join(folder, ".config/gtd", config.$schema), "utf8"));
    expect([schema.properties.testRetries.minimum, warnings]).toEqual([0, []]);
  });
});
