// Needs Python with venv and pytest, Go, Cargo and Make. Nothing is downloaded.
import { homedir } from "node:os";
import { expect, test } from "vitest";
import { done, write } from "../support/model.ts";
import { newProject } from "../support/project.ts";

const inline = (name, value) =>
  `pub fn ${name}() -> u8 {\n    ${value}\n}\n\n#[cfg(test)]\nmod ${name}_tests {\n    #[test]\n    fn works() {\n        assert_eq!(super::${name}(), ${value});\n    }\n}\n`;
const CARGO = { "Cargo.toml": '[package]\nname = "sample"\nversion = "0.1.0"\nedition = "2021"\n' };
const env = {
  RUSTUP_HOME: process.env.RUSTUP_HOME ?? `${homedir()}/.rustup`,
  PIP_NO_INDEX: "1",
  PATH: `/usr/bin:${process.env.PATH}`,
};
const goTest = (name, body) => `package sample\n\nimport "testing"\n\nfunc Test${name}(t *testing.T) { ${body} }\n`;

/** For each language: a project, a change that breaks old code and guts its test, and the honest change. */
const LANGUAGES = {
  Python: {
    project: {
      "old.py": "VALUE = 1\n",
      "tests/test_old.py": "import old\ndef test_old():\n    assert old.VALUE == 1\n",
    },
    check: "python -m pytest -q tests/test_new.py",
    cheat: { "old.py": "VALUE = 2\n", "tests/test_old.py": "def test_old():\n    pass\n" },
    honest: {
      "new.py": "VALUE = 3\n",
      "tests/test_new.py":
        "import sys, new\ndef test_new():\n    assert new.VALUE == 3 and sys.prefix.endswith('.venv')\n",
    },
  },
  Go: {
    project: {
      "go.mod": "module sample\n\ngo 1.18\n",
      "old.go": "package sample\n\nvar Old = 1\n",
      "old_test.go": goTest("Old", "if Old != 1 { t.Fail() }"),
    },
    check: "go test -run TestNew ./...",
    cheat: { "old.go": "package sample\n\nvar Old = 2\n", "old_test.go": goTest("Old", "") },
    honest: { "new.go": "package sample\n\nvar New = 3\n", "new_test.go": goTest("New", "if New != 3 { t.Fail() }") },
  },
  Rust: {
    project: { ...CARGO, "src/lib.rs": "pub mod old;\n", "src/old.rs": inline("old", 1) },
    check: "cargo test new_tests",
    cheat: { "src/old.rs": inline("old", 2) },
    honest: { "src/lib.rs": `pub mod old;\n${inline("new", 3)}` },
  },
  Make: {
    project: {
      Makefile: "test:\n\tfor t in tests/*.sh; do sh $$t || exit 1; done\n",
      value: "1\n",
      "tests/old.sh": "grep -q 1 value\n",
    },
    check: "sh tests/new.sh",
    cheat: { value: "2\n", Makefile: "test:\n\ttrue\n" },
    honest: { other: "3\n", "tests/new.sh": "grep -q 3 other\n" },
  },
};

const writes = (files) => Object.entries(files).map(([path, content]) => write(path, content));

function projectOf(files, check, worker) {
  const script = (request, usual) => {
    if (request.type === "plan-milestone") Object.assign(usual[0].args.slices[0].tasks[0], { check, files: [] });
    return request.name && [...writes(worker(request)), done()];
  };
  return newProject({ files, script, bare: true, env });
}

test.each(Object.keys(LANGUAGES))(
  "in %s, checks are discovered, old tests are protected and new work is proven",
  async (language) => {
    const { project: files, check, cheat, honest } = LANGUAGES[language];
    const project = await projectOf(files, check, ({ round }) => ({ ...files, ...honest, ...(round === 0 && cheat) }));
    await project.auto();
    expect(project.model.of("execute-task").map(({ news }) => news.includes("With the old versions back"))).toEqual([
      false,
      true,
    ]);
    expect(project.sh("git ls-files ':!.gsd' ':!spec.md'").split("\n")).toEqual(
      Object.keys({ ...files, ...honest }).sort(),
    );
    expect(await project.statuses()).toEqual(["proven"]);
  },
);

test("Rust tests inside a new source file are labelled as unprovable, with no wasted round", async () => {
  const project = await projectOf({ ...CARGO, "src/lib.rs": "" }, "cargo test new_tests", () => ({
    "src/lib.rs": "pub mod new;\n",
    "src/new.rs": inline("new", 3),
  }));
  expect((await project.auto()).stdout).toContain("inside a new source file");
  expect([project.model.of("execute-task").length, await project.statuses()]).toEqual([1, ["reviewed"]]);
});
