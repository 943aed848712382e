import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { promptedCommands } from "../../scripts/prompted.ts";
import { COMMANDS } from "../../src/commands/table/all.ts";
import PROMPTED from "../../src/commands/table/prompted.json" with { type: "json" };
import { UserError } from "../../src/core/stops.ts";
import { parseCommandLine } from "../../src/ui/cli/parse.ts";
import { fillCommand, readArguments } from "../../src/workflow/definition/params.ts";
import { parseWorkflow } from "../../src/workflow/definition/parse.ts";
import { addressOf, install, uninstall } from "../../src/workflow/install.ts";
import { discover, findWorkflow, loadWorkflow, scaffold } from "../../src/workflow/library.ts";
import { isAllowed } from "../../src/workflow/run/changes.ts";
import { citationProblems } from "../../src/workflow/run/content.ts";
import { put, temporaryFolder } from "../support/project.ts";

const YAML = `version: 1
name: sample
unknown: ignored
params:
  topic: cats
steps:
  - id: one
    name: One
    prompt: About {{ topic }} for {{who}}
    produces: [list.md]
  - id: two
    name: Two
    prompt: Do {{_iter_capture_1}}
    depends_on: [one]
    iterate: { source: list.md, pattern: "^- (.+)$" }
    verify: { policy: content-heuristic, minSize: 3 }
`;

const MARKDOWN = `# Port

<template_meta>
name: port
version: 1
requires_project: false
triggers: port, move
artifact_dir: null
</template_meta>

<purpose>
Port a module. Take care.
</purpose>

<phases>
1. look     — See: what there is
2) re-write - Write it again
</phases>

<process>
Always be brief.

## Phase 1: Look
Read {{it}}.
\`\`\`
# a comment
\`\`\`
### Detail
Closely.

## Phase 2: Write
Write it.
</process>
`;

test("a YAML file in GSD 2's form is read, and a name with no default must be given", () => {
  const workflow = parseWorkflow("sample.yaml", YAML);
  expect(workflow).toMatchObject({
    mode: "yaml-step",
    steps: [{ id: "one", changes: undefined }, { requires: ["one"] }],
  });
  expect(readArguments(workflow, ["who=a=b c"])).toEqual({ who: "a=b c" });
  expect(() => readArguments(workflow, [])).toThrow("needs who");
  expect(() => readArguments(workflow, ["who=x", "topix=y"])).toThrow("Did you mean topic?");
  expect(() => readArguments(workflow, ["who=../x"])).toThrow("climb out");
});

test("a markdown file in GSD 2's form gives each phase its own section, with a gate between them", () => {
  const { description, mode, steps, params } = parseWorkflow("port.md", MARKDOWN);
  expect({ description, mode, params }).toMatchObject({
    description: "Port a module.",
    mode: "markdown-phase",
    params: [{ positional: true }],
  });
  expect(steps.map(({ id, gate, requires }) => [id, gate, requires])).toEqual([
    ["look", true, []],
    ["re-write", undefined, ["look"]],
  ]);
  expect(steps[0].prompt).toMatch(/^Port a module. Take care.\s+Always be brief.\s+## Phase 1.*Closely.$/s);
  expect(steps[1].prompt).not.toContain("Closely");
});

test.each([
  ["version: 1", "version: 2", "1: version must be"],
  ["    name: Two\n", "", "11: this step has no name"],
  ["id: two", "id: one", '11: two steps have the id "one"'],
  ["depends_on: [one]", "depends_on: [three]", '14: there is no step "three"'],
  ["depends_on: [one]", "depends_on: [two]", "14: these steps wait in a circle: two"],
  ["produces: [list.md]", "produces: [../list.md]", "10: ../list.md must be a path inside"],
  ["^- (.+)$", "^- .+$", "15: the pattern needs a capture group"],
  ["^- (.+)$", "^- (.+$", "15: Invalid regular expression"],
  ["content-heuristic", "shell-command", "16: verify must be a policy"],
  ["    name: One", "    name: One\n    changes:", "9: changes must be"],
  ["topic: cats", "topic: [a", "6: "],
  ["topic: cats", "topic: *.ts", "5: "],
  ["    name: One", "    name: One\n    when: never", '9: there is no parameter "never"'],
])("YAML with %j as %j is refused with its line", (from, to, error) => {
  expect(() =>
    parseWorkflow(
      "sample.yaml",
      YAML.replace(from, () => to),
    ),
  ).toThrow(`sample.yaml:${error}`);
});

test.each([
  ["version: 1", "mode: phased", "5: mode must be"],
  ["there is\n", "there is\n   proof: maybe\n", "17: proof must be"],
  ["there is\n", "there is\n   chnages: none\n", '17: there is no key "chnages". Did you mean changes?'],
  ["there is\n", "there is\n   changes:\n   - src\n", "17: changes needs its value on the same line"],
  ["there is\n", "there is\n   - Proof: maybe\n", "17: proof must be"],
  ["version: 1", "proof: passes", "5: proof belongs under a phase"],
  ["</phases>", "", "15: <phases> is never closed"],
  ["artifact_dir: null", "artifact_dir: ../out", "8: artifact_dir must be a folder inside"],
])("markdown with %j as %j is refused with its line", (from, to, error) => {
  expect(() => parseWorkflow("port.md", MARKDOWN.replace(from, to))).toThrow(`port.md:${error}`);
});

test("a damaged file is read or refused with a line, and never crashes the reader", async () => {
  const piece = fc.constantFrom(
    "",
    "\n",
    ":",
    "- ",
    "[",
    "{",
    "null",
    "*",
    "&a ",
    "1",
    "<phases>",
    "  ",
    "id: 7",
    "__proto__: 1\n",
  );
  await fc.assert(
    fc.property(
      fc.constantFrom(["a.yaml", YAML], ["a.md", MARKDOWN]),
      fc.nat(420),
      fc.nat(25),
      piece,
      ([file, text], at, cut, added) => {
        try {
          parseWorkflow(file, text.slice(0, at) + added + text.slice(at + cut));
        } catch (error) {
          expect(error).toBeInstanceOf(UserError);
          expect(error.message).toMatch(/^a\.\w+:\d+: /);
        }
      },
    ),
  );
});

test("an argument reaches a command as text, however it is quoted there", async () => {
  const cwd = temporaryFolder();
  const piece = fc.constantFrom(
    "'",
    '"',
    "$(touch x)",
    "`touch x`",
    "; touch x",
    "\n",
    " ",
    "*",
    "\\",
    "$HOME",
    "!",
    "é",
    "{{v}}",
  );
  const values = (await fc.sample(fc.array(piece, { minLength: 1, maxLength: 5 }), 60)).map((pieces) =>
    pieces.join(""),
  );
  const template = `printf '%s\\0' {{v}} "a {{v}}" 'b {{v}}' "it's {{v}}"`;
  const script = values.map((v) => fillCommand(template, { v }, {})).join("\n");
  expect(execFileSync("bash", ["-c", script], { cwd, encoding: "utf8" }).split("\0").slice(0, -1)).toEqual(
    values.flatMap((v) => [v, `a ${v}`, `b ${v}`, `it's ${v}`]),
  );
  expect(readdirSync(cwd)).toEqual([]);
  expect(fillCommand("{{run}} -q", { run: "npm test 'a b' $X" }, {})).toBe("'npm' 'test' 'a b' '$X' -q");
  expect(fillCommand("{{run}}", { run: "a && b" }, { run: "a && b" })).toBe("a && b");
  expect(() => fillCommand("{{run}}", { run: "a && b" }, { run: "a" })).toThrow("one program");
  for (const nested of [
    'sh -c "echo {{v}}"',
    "eval echo {{v}}",
    "echo $(( {{v}} ))",
    "echo {{v}} | bash",
    "node -e '{{v}}'",
  ]) {
    expect(() => fillCommand(nested, { v: "$(touch x)" }, {})).toThrow("as code");
  }
});

test("what a step may change is told by kind, folder or glob", () => {
  const allowed = (rule, paths) =>
    paths
      .split(" ")
      .filter((path) => isAllowed([rule], path))
      .join(" ");
  expect(allowed("docs", "README.md docs/a.rst requirements.txt src/a.ts docs/conf.py")).toBe("README.md docs/a.rst");
  expect(allowed(".github/**", ".github/workflows/.a.yml x.github/a github/a")).toBe(".github/workflows/.a.yml");
  expect(allowed("src", "src/a.ts src2/a.ts")).toBe("src/a.ts");
  expect(allowed("app/[id].md", "app/[id].md")).toBe("app/[id].md");
});

test("a citation must name a line that exists, and each finding needs one", () => {
  const report =
    "### Good\n`a.ts:3` on `127.0.0.1:80`\n### Far\n`a.ts:2-4` `b.ts:1`\n### Bare\n```\n`a.ts:1`\n```\n## End\n`a.ts:1`";
  expect(citationProblems(report, (path) => (path === "a.ts" ? 3 : undefined))).toEqual([
    "`a.ts:2-4`: that file has 3 lines",
    "`b.ts:1` names no file of the project",
    '"### Bare" cites no `path:line`',
  ]);
});

test("each bundled step says what it may change and leaves something to check; the table matches the files", () => {
  vi.stubEnv("GSD_HOME", temporaryFolder());
  for (const { name, steps } of discover(undefined).map(loadWorkflow)) {
    for (const { id, changes } of steps) expect(changes, `${name}/${id}`).toBeDefined();
    expect(
      steps.some(({ produces, proof }) => produces.length > 0 || proof),
      name,
    ).toBe(true);
  }
  expect(PROMPTED).toEqual(promptedCommands());
  const names = COMMANDS.flatMap(({ name, aliases = [] }) => [name, ...aliases]);
  expect(names).toEqual([...new Set(names)]);
});

test.each([
  ["health --repair", "doctor", { fix: true }],
  ["plan-phase M002/S01 --model a/b", "dispatch", { phase: "plan", milestone: "M002", model: "a/b" }],
  ["execute-phase M002 --jobs 2", "auto", { resume: "M002", jobs: 2 }],
  ["autonomous", "auto", {}],
  ["phase move M002 1", "queue", { action: "move", what: ["M002", "1"] }],
  ["headless --context spec.md new-milestone", "new-milestone", { context: "spec.md" }],
])("gsd %s is %s", (line, name, args) => {
  expect(parseCommandLine(line.split(" "))).toMatchObject({ command: { name }, args });
});

test("the project's workflow beats the global one, which beats the bundled one", () => {
  const [home, root] = [temporaryFolder(), temporaryFolder()];
  vi.stubEnv("GSD_HOME", home);
  const source = () => findWorkflow(root, root, "bugfix").source;
  expect(source()).toBe("bundled");
  expect(loadWorkflow({ path: scaffold(join(home, "workflows"), "bugfix.md") }).steps).toHaveLength(2);
  expect(source()).toBe("global");
  put(join(root, ".gsd/workflow-defs/bugfix.yaml"), `\uFEFF${YAML.replaceAll("\n", "\r\n")}`);
  expect(loadWorkflow(findWorkflow(root, root, "bugfix"))).toEqual(parseWorkflow("bugfix.yaml", YAML));
  expect(loadWorkflow({ path: scaffold(join(root, ".gsd/workflows"), "bugfix") }).steps[0].id).toBe("find");
  expect(() => scaffold(join(root, ".gsd/workflows"), "bugfix")).toThrow("exists already");
  expect(() => findWorkflow(root, root, "hotfx")).toThrow("Did you mean hotfix?");
});

test("install takes only a valid workflow, records no token and never loses an edit", async () => {
  const pages = {
    "/good.yaml": YAML,
    "/bad.yaml": "version: 3",
    "/huge.yaml": "#".repeat(300_000),
    "/raw": YAML.replace("sample", "../up"),
  };
  const server = createServer(({ url }, response) => {
    const path = url.split("?")[0];
    const location = { "/moved": "/good.yaml", "/loop": "/loop" }[path];
    response.writeHead(location ? 302 : pages[path] ? 200 : 404, location && { location }).end(pages[path]);
  });
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  onTestFinished(() => server.close().closeAllConnections());
  const folder = temporaryFolder();
  const from = (path) =>
    install(folder, `http://127.0.0.1:${server.address().port}${path}`, new AbortController().signal);
  const refusals = {
    "/bad.yaml": "bad.yaml:1: version",
    "/huge.yaml": "256 kB",
    "/none.md": "404",
    "/loop": "too often",
    "/raw": "cannot name",
  };
  for (const [path, why] of Object.entries(refusals)) await expect(from(path)).rejects.toThrow(why);
  expect(readdirSync(folder)).toEqual([]);

  const file = { name: "good", source: "global", path: await from("/moved?token=hush") };
  expect(await from("/moved")).toBe(file.path);
  expect(readFileSync(join(folder, ".installed.json"), "utf8")).not.toContain("hush");
  put(file.path, `${YAML}# mine\n`);
  await expect(from("/moved")).rejects.toThrow("exists already");
  expect(() => uninstall(file)).toThrow("has your edits");
  put(file.path, YAML);
  uninstall(file);
  expect(readdirSync(folder)).toEqual([".installed.json"]);

  expect(addressOf("gh:o/r/flows/a.md@v1").href).toBe("https://raw.githubusercontent.com/o/r/v1/flows/a.md");
  expect(() => addressOf("http://example.invalid/a.md")).toThrow("Give https");
});
