// Every kind of stop is reached, and then the very command that it recommends must get the run to its end.
import { parse } from "shell-quote";
import { expect, test } from "vitest";
import { STOP_EXITS } from "../../src/core/stops.ts";
import { ask, bash, done, files, review, withChecks, write } from "../support/model.ts";
import { exits, gate, newProject, put } from "../support/project.ts";

const workerSays =
  (reply) =>
  ({ name }) =>
    name && reply;

async function interrupted(project, control) {
  const hold = gate();
  project.model.script = async ({ name }) => name && ((await hold.wait()) ?? [bash("true")]);
  const run = project.start(["auto", "spec.md"]);
  await hold.reached();
  await project.gsd(0, control);
  setTimeout(hold.open, 400);
  return run;
}

/** Each sets the trouble up and gives the run that met it. `mend` is what the cause asks of the user. */
const WAYS = {
  attempts: { script: workerSays([...files("a", "wrong"), done()]), preferences: { verification_auto_fix: false } },
  "check-cannot-run": {
    script: withChecks("~/runner test/a.test.sh"),
    mend: (project) => put(`${project.home}/runner`, '#!/bin/sh\nbash "$1"\n'),
  },
  question: { script: workerSays([ask("Why?")]) },
  unmet: { script: (request) => (request.type === "validate-milestone" ? [review(request, ["C1"])] : undefined) },
  merges: {
    reach(project) {
      project.model.script = ({ type, id }, usual) => {
        if (type === "validate-milestone") {
          project.sh(`echo ${project.model.requests.length} > list.txt; git add list.txt; git commit -qm again`);
        }
        return type === "execute-task" ? [write("list.txt", `${id}\n`), ...usual] : undefined;
      };
      return project.start(["auto", "spec.md"]);
    },
    mend: (project) =>
      (project.model.script = ({ type }) =>
        type === "execute-task" ? [write("list.txt", "both\n"), done()] : undefined),
  },
  environment: {
    preferences: { setup_command: "test -e ~/compiler" },
    mend: (project) => put(`${project.home}/compiler`, ""),
  },
  delivery: {
    reach(project) {
      project.sh("echo src >> .git/info/exclude; mkdir src; echo mine > src/a.sh");
      project.model.script = ({ name }, usual) => name && [write(".gitignore", "!src\n"), ...usual];
      return project.start(["auto", "spec.md"]);
    },
    mend: (project) => project.sh("mv src/a.sh mine.sh"),
  },
  budget: { flags: ["--budget", "0.001"] },
  paused: { reach: (project) => interrupted(project, "pause") },
  cancelled: { reach: (project) => interrupted(project, "stop") },
  provider: { script: () => ({ status: 401, message: "Invalid key" }) },
  timeout: { script: () => new Promise(() => undefined), flags: ["--timeout", "2500"] },
  disk: {
    // The file system reports no free space once the plan is in.
    reach(project) {
      const preload = `const fs = require("fs"), real = fs.statfsSync;
        fs.statfsSync = (path) => ({ ...real(path), ...(fs.existsSync(".gsd") && { bavail: 0 }) });
        require("module").syncBuiltinESMExports();`;
      put(`${project.root}/full.cjs`, preload);
      return project.start(["auto", "spec.md"], { env: { NODE_OPTIONS: `--require ${project.root}/full.cjs` } });
    },
  },
};

test.each(Object.keys(STOP_EXITS))("the command recommended for a stop of kind %s gets past it", async (kind) => {
  const { script, preferences, flags = [], reach, mend } = WAYS[kind];
  const project = await newProject({ script, preferences });
  const { stdout } = exits(STOP_EXITS[kind], await (reach?.(project) ?? project.start(["auto", "spec.md", ...flags])));
  const [stop] = (await project.json("status")).stops;
  expect([stop.kind, stdout.includes(`Run: ${stop.command}`)]).toEqual([kind, true]);
  project.model.script = undefined;
  mend?.(project);
  const { stdout: reply } = await project.gsd(0, ...parse(stop.command).slice(1));
  if (reply.includes("Next: gsd resume")) await project.gsd(0, "resume");
  expect(project.delivered()).toEqual(["a"]);
});

test("a blocked task can be skipped, and its criterion must then be waived", async () => {
  const script = (request) =>
    request.name === "a"
      ? [ask("Why?")]
      : request.type === "validate-milestone"
        ? [review(request, ["C1"])]
        : undefined;
  const project = await newProject({ names: ["a", "b"], chained: true, script });
  await project.auto(10);
  await project.gsd(0, "skip", "s1/t1", "--reason", "too hard");
  expect((await project.auto(10)).stdout).toContain("gsd waive C1");
  await project.gsd(0, "waive", "C1", "--reason", "too hard");
  await project.auto();
  expect(project.delivered()).toEqual(["b"]);
});
