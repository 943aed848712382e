// Runs commands inside the test's own process, and scripts a model that does what a step's brief asks.
import { onTestFinished, vi } from "vitest";
import { parseCommandLine } from "../../src/ui/cli/parse.ts";
import { call, write } from "./model.ts";

export const finish = (fields = {}) => call("finish_task", { status: "done", summary: "Did it.", ...fields });
export const artifact = (path, content) => write(`.gsd-run/${path}`, content);
export const stepOf = (request) => (request.type === "workflow-step" ? request.id.split("/")[1] : undefined);

/** `gsd(...words)` gives the result with its text. `ask` answers questions. */
export function inProcess(project, ask?) {
  for (const [name, value] of Object.entries(project.env)) vi.stubEnv(name, value);
  for (const name of ["GSD_HOME", "GSD_CODING_AGENT_DIR", "XDG_CONFIG_HOME"]) vi.stubEnv(name, undefined);
  onTestFinished(() => vi.unstubAllEnvs());
  return async (...words) => {
    const { command, args } = parseCommandLine(words);
    const handler = await command.load();
    const nothing = () => undefined;
    const result = await handler.run(args, {
      ...{
        cwd: project.dir,
        signal: new AbortController().signal,
        hooks: { ask },
        isHeadless: false,
        isRestart: false,
      },
      ...{ follow: () => nothing, say: nothing, confirm: nothing, dialog: nothing, isAttended: false },
    });
    return { ...result, json: JSON.parse(JSON.stringify(result)), text: handler.render(result) };
  };
}

const CONTENT = {
  "untested.md": "- src/old.sh: all of it",
  "drift.md": "## Page: README.md",
  "FINDINGS.md": "- FIX: the first",
  "CHALLENGE.md": "Verdict: agreed",
  "CONCERNS.md": "Serious concerns: 0",
};
const ALLOWED_FILES = { tests: "test/notes.txt", docs: "README.md", manifests: "README.md", "README.md": "README.md" };

/** Meets the rules at the end of a step's brief, knowing nothing else of the workflow. */
export function obey({ brief, id }) {
  const rules = brief.split("## What the engine checks")[1];
  const name = id.toLowerCase().replace(/\W+/g, "_");
  const sections = /heading for each of: (.*)/.exec(rules)?.[1].split("; ") ?? [];
  const finding = "### A finding\n`src/old.sh:1`\n\nScore: 50/100";
  const calls = (/must exist and not be empty: (.*)/.exec(rules)?.[1].split(", ") ?? []).map((path) => {
    const file = path.replace(".gsd-run/", "");
    if (file.endsWith(".html")) return write(path, /<!doctype html>.*/.exec(brief)[0].padEnd(1000, "words "));
    const text = [...sections.map((section) => `## ${section}`), finding, CONTENT[file] ?? ""].join("\n");
    return write(
      path.replace(/\/$/, "/one.html"),
      file === "SPEC.md" ? `# ${name}\n\n- \`${name}\` prints its name.\n` : text,
    );
  });
  if (rules.includes("are thrown away")) return [...calls, finish()];
  const test = (script, prints) => write(`test/${name}.test.sh`, `[ "$(bash src/${script}.sh)" = ${prints} ]\n`);
  const check = `bash test/${name}.test.sh`;
  const red = /`bash test\/(\w+)\.test\.sh` fails now/.exec(rules)?.[1];
  if (red) return [...calls, write(`src/${red}.sh`, "echo new\n"), finish()];
  if (rules.includes("It must fail now")) return [...calls, test(name, "new"), finish({ check })];
  if (rules.includes("`mutation`")) {
    return [
      ...calls,
      test("old", "old"),
      finish({ check, mutation: { path: "src/old.sh", find: "old", replace: "bad" } }),
    ];
  }
  if (rules.includes("with your tests alone")) {
    return [...calls, write(`src/${name}.sh`, "echo new\n"), test(name, "new"), finish({ check })];
  }
  const allowed = /may change only: (\S+?)[.,] /.exec(rules)?.[1] ?? "docs";
  const path = ALLOWED_FILES[allowed] ?? (allowed.startsWith(".github") ? ".github/workflows/ci.yml" : "CHANGELOG.md");
  return [
    ...calls,
    write(path, `${name} renamed\n`),
    finish(rules.includes("a `check`") ? { check: `test -s ${path}` } : {}),
  ];
}
