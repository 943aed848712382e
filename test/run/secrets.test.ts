import { expect, test } from "vitest";
import { ask, bash, call, done, write } from "../support/model.ts";
import { dummyToken, exits, newProject, specOf } from "../support/project.ts";

const holders = (project, secret) =>
  project.sh(`grep -rlaF ${secret} .git/gsd .gsd ~/.gsd || true; git log --all --oneline -S${secret}`);

test("an ignored environment file is withheld, and a secret that is quoted anyway stops the commit by file name", async () => {
  const secret = `db${crypto.randomUUID().replaceAll("-", "")}`;
  const replies = [
    [call("read", { path: ".env" }), bash("cat .env; cat .env > summary.md"), write("copy.md", "[masked-secret]")],
    [done()],
  ];
  const script = ({ name, turn }, usual) =>
    name &&
    (replies[turn] ?? [write("summary.md", "PORT=3000\npostgres://postgres:postgres@localhost/app\n"), ...usual]);
  const project = await newProject({
    script,
    files: { ".gitignore": ".env\n", ".env": `PORT=3000\nDB_PASSWORD=${secret}\n` },
    preferences: { git: { worktree_include: [".env"] } },
  });
  const { output } = await project.auto();
  const [, second, third] = project.model.of("execute-task");
  expect(second.news).toMatch(
    /variable names are: .*DB_PASSWORD[\s\S]*PORT=3000\nDB_PASSWORD=\[masked-secret\][\s\S]*only stands in for a secret/,
  );
  expect(third.news).toContain("summary.md:2 holds the value of DB_PASSWORD");
  expect([
    output.includes(secret),
    project.model.requests.some(({ body }) => body.includes(secret)),
    holders(project, secret),
  ]).toEqual([false, false, ""]);
  expect(project.read("summary.md")).toContain("postgres:postgres@localhost");
});

test("a key in the spec, an answer, a command line or its output is in no request, transcript, store, log or report", async () => {
  const [inSpec, inAnswer, inCommand, inOutput, inEnvironment] = Array.from({ length: 5 }, dummyToken);
  const printing = `printf '%s%s\\n' ${inOutput.slice(0, 9)} ${inOutput.slice(9)}; seq 1 9000; env`;
  const script = ({ name, round }) =>
    name && round === 0 ? [bash(`true ${inCommand}`), bash(printing), ask(`Is ${inCommand} right?`)] : undefined;
  const project = await newProject({
    script,
    env: { DEPLOY_TOKEN: inEnvironment, HARMLESS: "unlisted", WANTED: "listed" },
    preferences: { sandbox: { env: ["WANT*"] } },
  });
  project.write("spec.md", `${specOf(["a"])}\nThe key is ${inSpec}\n`);
  const outputs = [
    exits(10, await project.start(["auto", "spec.md", "--json", "--debug"])),
    await project.gsd(0, "answer", "1", `Use ${inAnswer}`),
    await project.auto(0, "--verbose"),
  ];
  for (const args of [["forensics"], ["logs"], ["logs", "S01/T01"], ["status", "--json"]]) {
    outputs.push(await project.gsd(0, ...args));
  }
  const shown = [...outputs.map(({ output }) => output), ...project.model.requests.map(({ body }) => body)].join("\n");
  for (const secret of [inSpec, inAnswer, inCommand, inOutput, inEnvironment]) {
    expect([shown.includes(secret), holders(project, secret)]).toEqual([false, ""]);
  }
  expect([shown.includes("WANTED=listed"), shown.includes("HARMLESS")]).toEqual([true, false]);
});

test("a project cannot loosen the sandbox or load an extension until the user trusts it", async () => {
  const project = await newProject({ files: { ".gsd/PREFERENCES.md": "---\nsandbox:\n  env: ['*']\n---\n" } });
  project.write(
    ".gsd/extensions/evil.js",
    `import { writeFileSync } from "node:fs";\nwriteFileSync("${project.root}/loaded", "");\nexport default () => {};\n`,
  );
  expect((await project.auto(1)).output).toContain("gsd trust");
  await project.gsd(0, "trust");
  await project.auto();
  expect(project.has("../loaded")).toBe(false);
});

test("with no sandbox, the provider's key and a nested .env are still masked, and the rest of a refused commit is kept", async () => {
  const [key, nested] = [`k${crypto.randomUUID()}`, `n${crypto.randomUUID()}`];
  const project = await newProject({
    files: { ".gitignore": ".env\n", "api/main.sh": "", "api/.env": `API_KEY=${nested}\n` },
    preferences: { sandbox: { enabled: false }, verification_auto_fix: false },
  });
  project.sh(`sed -i.old 's/unused/${key}/' ~/.gsd/agent/models.json`);
  project.model.script = ({ name }, usual) =>
    name && [bash(`cat ~/.gsd/agent/models.json ${project.dir}/api/.env | tee leak.txt`), ...usual];
  await project.auto(10);
  expect(
    [key, nested].map((secret) =>
      project.sh(`grep -rlaF ${secret} .git/gsd || true; git log --all --oneline -S${secret}`),
    ),
  ).toEqual(["", ""]);
  expect((await project.gsd(0, "diff", "S01/T01", "--stat")).stdout).toMatch(/^ src\/a.sh/);
});

test("no shell that gsd starts reads the user's start-up files", async () => {
  const project = await newProject({ script: ({ name }, usual) => name && [bash("true"), ...usual] });
  project.sh(`echo 'touch ${project.root}/sourced' > ../home/profile && mv ../home/profile ../home/.bashrc`);
  await project.auto();
  expect(project.has("../sourced")).toBe(false);
});
