import { readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { planBrief } from "../../src/agent/briefs/planning.ts";
import { taskBrief } from "../../src/agent/briefs/task.ts";
import { recalledLines, rulesText } from "../../src/agent/recall.ts";
import { fitWindow, sizeOf } from "../../src/agent/window.ts";
import { renderMap, withoutExcluded } from "../../src/core/codebase.ts";
import { excerptOf } from "../../src/core/excerpt.ts";
import { keyOf, wordingOf } from "../../src/core/memory.ts";
import { newMilestone, newTask } from "../../src/core/model.ts";
import { Secrets } from "../../src/guard/secrets.ts";
import { NOTES_FILES, Notes, withRows } from "../../src/memory/notes.ts";
import { parseNotes } from "../../src/memory/parse.ts";
import { Store } from "../../src/store/store.ts";
import { dummyToken, put, temporaryFolder } from "../support/project.ts";

const [DECISIONS, KNOWLEDGE] = NOTES_FILES;
const RULES = `# Project Knowledge

Append-only register.
## Rules

| # | Scope | Rule | Why | Added |
|---|-------|------|-----|-------|
| K001 | api | Use a \\| b | Speed | 2026-01-05 |

## Lessons Learned

Free prose about the cache,
on two lines.

### Deploys
- Restart the worker
  after a deploy
`;

function open(knowledge?) {
  const root = temporaryFolder();
  const file = join(root, KNOWLEDGE.path);
  if (knowledge !== undefined) put(file, knowledge);
  const notes = new Notes(root, new Store(root), new Secrets({}));
  const held = async () => {
    await notes.adopt();
    return notes.store.memories.all().map((memory) => `${memory.kind}: ${wordingOf(memory)}`);
  };
  return { notes, file, held, memories: notes.store.memories, read: () => readFileSync(file, "utf8") };
}

test.each([
  ["as it is", RULES],
  ["with CRLF and a byte order mark", `\uFEFF${RULES.replaceAll("\n", "\r\n")}`],
  ["with other bullets and letter case", RULES.replace("- Restart", "* Restart").replace("| Rule |", "| **RULE** |")],
])("tables, prose and bullets are read %s, and adding a row changes no other byte", async (_, text) => {
  const { notes, held, read } = open(text);
  expect(await held()).toEqual([
    "rule: Use a | b (scope: api; why: Speed)",
    "lesson: Free prose about the cache, on two lines.",
    "lesson: Restart the worker after a deploy (scope: Deploys)",
  ]);
  expect(read()).toBe(text);
  const added = await notes.add({ kind: "rule", text: "No\nglobals | ever" });
  await notes.write();
  expect(read()).toMatch(/2026-01-05 \|\r?\n\| K002 \| {2}\| No globals \\\| ever \|/);
  notes.forget([added]);
  expect(read()).toBe(text);
});

test("decisions are read from an older table and from sections", () => {
  const lines = `| # | Decision | Choice | Owner |\n|-|-|-|-|\n| D001 | Store | SQLite | Ops | extra |\n
## D007 — Use m4\n\n- **Why:** small\n\n\`\`\`\n# no heading\n\`\`\`\n\n## D007 — Twice`.split("\n");
  expect(parseNotes(lines, ["decision"]).entries.map((entry) => [entry.id, wordingOf(entry)])).toEqual([
    ["D001", "Store -> SQLite (notes: Owner: Ops; extra)"],
    ["D007", "Use m4 - **Why:** small ``` # no heading ```"],
    [expect.stringMatching(/^N[0-9A-F]{6}$/), "Twice"],
  ]);
});

test("whatever a file holds, added rows are read back and its own lines all stay", () => {
  const pieces = [
    "# T",
    "## Rules",
    "## K001: x",
    "| # | Rule |",
    "| Decision | Choice |",
    "|-|-|",
    "| a | b |",
    "- a",
  ];
  const line = fc.oneof(fc.constantFrom(...pieces, "", "```", "<!--", "-->", "  b", "---"), fc.string());
  const text = fc
    .array(fc.constantFrom("|", "\\", " ", "\n", "-->", "```", "é", "#"))
    .map((parts) => `a${parts.join("")}`);
  fc.assert(
    fc.property(fc.array(line), text, fc.constantFrom(DECISIONS, KNOWLEDGE), (lines, said, file) => {
      const memories = file.kinds.map((kind) => ({ id: "L900", kind, text: said, details: {} }));
      const written = withRows(file, lines.join("\n"), memories);
      const found = parseNotes(written.split("\n"), file.kinds).entries.map(keyOf);
      expect(found).toEqual(expect.arrayContaining(memories.map(keyOf)));
      expect(written.split("\n")).toEqual(expect.arrayContaining(lines.filter((one) => one.trim())));
      expect(withRows(file, written, memories)).toBe(written);
    }),
  );
});

test("a hand edit is adopted: a changed rule replaces the old, a deleted one goes, and a waiting one moves over", async () => {
  const { notes, file, held, read, memories } = open(RULES);
  await notes.add({ kind: "rule", text: "Waiting" });
  writeFileSync(
    file,
    RULES.replace(/\| K001.*/, "| K001 | | Use c | | |\n| K002 | | By hand | | |").split("## Lessons")[0],
  );
  await notes.write();
  expect(await held()).toEqual(["rule: Waiting", "rule: Use c", "rule: By hand"]);
  expect([memories.get("K003").text, memories.recall("cache", 5), read().includes("Use c")]).toEqual([
    "Waiting",
    [],
    true,
  ]);
});

test("an imported memory yields to the file's entry of its id, whichever is read first", async () => {
  const { held, memories } = open("## Rules\n- K001 Edited\n- K002 Edited too\n");
  memories.add({ kind: "rule", id: "K001", text: "Stale" });
  await held();
  memories.add({ kind: "rule", id: "K002", text: "Stale too" });
  expect(await held()).toEqual(["rule: Edited", "rule: Edited too"]);
});

test("memories outlive their file, and are written again", async () => {
  const { notes, file, held } = open(RULES);
  const before = await held();
  rmSync(file);
  await notes.write();
  expect(await open(readFileSync(file, "utf8")).held()).toEqual(before);
});

test("a file that cannot be edited without loss is left alone, and a link is not followed", async () => {
  const latin = Buffer.from("- caf\xe9\n", "latin1");
  const { notes, file, held } = open(latin);
  await notes.add({ kind: "rule", text: "Mine" });
  await expect(notes.write()).rejects.toThrow("not a plain UTF-8 file");
  expect(readFileSync(file)).toEqual(latin);
  const other = open("");
  rmSync(other.file);
  symlinkSync(file, other.file);
  expect([await other.held(), (await held()).length]).toEqual([[], 2]);
});

test("a secret reaches no column of the store, from a file or from a caller", async () => {
  const [first, second] = [dummyToken(), dummyToken()];
  const { notes, read } = open(`- Deploy with ${first}\n`);
  await notes.add({ kind: "lesson", text: `Log in with ${second}` });
  await notes.write();
  const rows = JSON.stringify(
    notes.store.db.all("SELECT * FROM memories JOIN memory_words ON seq = memory_words.rowid"),
  );
  expect([first, second].map((token) => rows.includes(token.slice(4)))).toEqual([false, false]);
  expect([read().includes(first), read().includes(second)]).toEqual([true, false]);
});

test("recall goes by relevance, then age, and finds parts of names and words in scripts with no spaces", () => {
  const { memories } = open();
  const add = (text, days = 0) => memories.add({ kind: "lesson", text, at: Date.now() - days * 86_400_000 });
  for (const text of ["fetchUserProfile caches", "数据库连接会超时", "the and of", "Other", "Yet another"]) add(text);
  add("Retry uploads twice");
  add("Retry uploads once", 400);
  add("Retry logins");
  const texts = (about) => memories.recall(about, 5).map(({ text }) => text);
  expect(texts("the upload is retried")).toEqual(["Retry uploads twice", "Retry uploads once", "Retry logins"]);
  expect([texts("user profile"), texts("连接"), texts('" OR * NEAR(')]).toEqual([
    ["fetchUserProfile caches"],
    ["数据库连接会超时"],
    [],
  ]);
  expect(add("retry  LOGINS").id).toBe("L008");
  memories.forget("l008");
  expect(add("New").id).toBe("L009");
});

test("a decision that a later one has replaced is not told to a unit", () => {
  const { notes, memories } = open();
  const decide = (text, choice) => memories.add({ kind: "decision", text, details: { choice } });
  decide("Queue", "Redis");
  decide("Queue size", "10");
  decide("Queue", "Postgres");
  decide("No limits, which supersedes D002");
  expect(recalledLines(notes.store, "queue", 1000)).toEqual(["- D003 Queue -> Postgres"]);
});

test("of too many rules, those that match come first, and the rest are counted", () => {
  const { notes, memories } = open();
  memories.add({ kind: "rule", text: "Invoices round half up" });
  for (let at = 0; at < 200; at++) memories.add({ kind: "rule", text: `Keep widget ${at} tidy and well oiled` });
  const text = rulesText(notes.store, "Add invoices");
  expect(text).toMatch(/always apply:\n- K001 Invoices round half up\n- K201 [\s\S]*\(\d+ more are left out/);
  expect(text.length).toBeLessThan(4200);
});

test("the map keeps descriptions and notes through collapsing, the limit and a deletion", () => {
  const paths = ["README.md", "a/1.ts", "a/2.ts", "a/3.md", "b/c/4.ts", "b/c/d/5.ts"];
  const before = "# Codebase Map\n\nRead me first.\n\n### a/\n- `a/2.ts` — Parses\n- `old.ts`: Gone\n";
  const limits = { maxFiles: 3, collapseThreshold: 2 };
  const map = renderMap(paths, before, limits);
  expect(map.split(/\n+/).slice(1, -1)).toEqual([
    "Files: 6 | Described: 1/6",
    ...["### (root)/", "- `README.md`", "### a/", "- `a/2.ts` — Parses", "- *(2 files: 1 .ts, 1 .md)*"],
    ...["### b/c/", "- `b/c/4.ts`", "1 files in deeper folders are left out (codebase.max_files)."],
    ...["### Moved, deleted or excluded", "- `old.ts` — Gone", "## Notes", "Read me first."],
  ]);
  expect(renderMap(paths, map, limits)).toBe(map);
  expect(withoutExcluded([...paths, ".gsd/x", "ab/x"], ["a/", "b/**/5.ts", "*.md"])).toEqual(["b/c/4.ts", "ab/x"]);
});

test("an excerpt holds the start and the part that the task is about, with its line number", () => {
  const lines = Array.from({ length: 600 }, (_, at) =>
    at === 400 ? "function roundInvoice() {}" : `const v${at} = 0;`,
  );
  const excerpt = excerptOf(lines.join("\n"), "Fix how an invoice is rounded", 900);
  expect(excerpt).toMatch(/^\[from line 1\]\nconst v0 [\s\S]*\[from line 385\]\nconst v384 [\s\S]*roundInvoice/);
  expect(excerpt.length).toBeLessThan(900);
});

test("in a repository of 50,000 files, briefs keep their budget, leave out what is excluded and can hold excerpts", () => {
  const { notes } = open();
  const { root, store } = notes;
  const tracked = ["big.ts", ...Array.from({ length: 50_000 }, (_, at) => `pkg${at % 50}/m${at % 900}/f${at}.ts`)];
  put(join(root, "big.ts"), `${"const filler = 0;\n".repeat(2000)}function roundInvoice() {}\n`);
  put(join(root, ".gsd/CODEBASE.md"), "- `big.ts` — Does the billing\n");
  const task = newTask({ id: "S01/T01", title: "Round an invoice", do: "", check: "true", files: ["big.ts"] });
  const milestone = newMilestone({ id: "M001", title: "", source: "", target: "", spec: "- Round", tasks: [task] });
  const sources = (more) => {
    const preferences = { "codebase.exclude_patterns": ["pkg7"], "runtime.contract.path": "script", ...more };
    return { store, preferences, milestone, root, cwd: root, tracked, tools: "" };
  };
  const plan = planBrief(sources({}), { type: "plan-milestone", id: "M001" }, []);
  const [full, smart] = [{}, { token_profile: "budget" }].map((more) => taskBrief(sources(more), task));
  expect(Math.max(plan.length, full.length, smart.length)).toBeLessThan(8000);
  expect(["pkg8/ (1000)", "pkg7/", "big.ts: Does the billing"].map((text) => plan.includes(text))).toEqual([
    true,
    false,
    true,
  ]);
  expect([full, smart]).toEqual([expect.stringMatching(/Left out.*big\.ts/), expect.stringContaining("roundInvoice")]);
});

test("a full window hands over what was said and done, and its start then stays the same for many turns", () => {
  const preferences = { "context_management.tool_result_max_chars": 800 };
  const turn = (id, name, args, isError = false) => [
    { role: "assistant", content: [{ type: "toolCall", id, name, arguments: args }] },
    { role: "toolResult", toolCallId: id, toolName: name, isError, content: [{ type: "text", text: "x".repeat(500) }] },
  ];
  const messages = [
    { role: "user", content: "The brief" },
    ...turn("w", "write", { path: "src/kept.ts" }),
    ...turn("t", "bash", { command: "npm test" }, true),
    { role: "user", content: "Use tabs." },
  ];
  const notes = new Set();
  for (let at = 0; at < 80; at++) {
    messages.push(...turn(`r${at}`, "read", { path: `f${at}` }));
    const fitted = fitWindow(messages, preferences, 20_000);
    expect([sizeOf(fitted) <= 20_000, fitted[0].content, fitted.at(-1)]).toEqual([true, "The brief", messages.at(-1)]);
    if (fitted[1].role === "user") notes.add(fitted[1].content);
  }
  expect(notes.size).toBeLessThan(7);
  expect([...notes].at(-1)).toMatch(/- Use tabs\.[\s\S]*changed: src\/kept\.ts[\s\S]*- failed: npm test/);
});
