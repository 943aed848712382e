import { expect, test } from "vitest";
import { bash, call, done, files, write } from "../support/model.ts";
import { exits, gate, newProject, specOf, until } from "../support/project.ts";

test("from a second terminal, a run is steered, handed a quick task and a queue, and has a task undone", async () => {
  const hold = gate();
  const project = await newProject({
    names: ["a", "b", "c"],
    chained: true,
    files: { "later.md": specOf(["d"]) },
    async script({ type, name, brief, turn }) {
      if (brief.includes("Unit: execute-task Q001")) return [...files("q"), done({ check: "bash test/q.test.sh" })];
      if (type === "plan-milestone" && brief.includes("Keep it short")) return [call("submit_plan", { slices: [] })];
      if (name === "c" && turn === 0) return hold.wait().then(() => [bash("sleep 0.2")]);
      // The work lasts until the test has had its say.
      if (name === "c" && !project.model.of("execute-task", "b")[1]) return [bash(`sleep 0.2 # ${turn}`)];
    },
  });
  const run = project.start(["auto", "spec.md"]);
  await hold.reached();
  await Promise.all([project.gsd(0, "steer", "Keep it short"), project.gsd(0, "queue", "add", "later.md")]);
  const preview = await project.gsd(1, "undo-task", "s1/t2");
  expect(preview.output).toMatch(
    /S01\/T02 Add b\n.*S01\/T03 Add c \(built on it\)\n.*src\/b.sh, test\/b.test.sh[\s\S]*--yes/,
  );

  const quick = project.start(["quick", "add q"]);
  await until(() => quick.seen.output.includes("goes to the live run"));
  hold.open();
  expect(exits(0, await quick).stdout).toContain("delivered to trunk");
  expect(project.delivered()).toEqual(["q"]);
  await project.gsd(0, "undo-task", "S01/T02", "--yes", "--note", "Mind the edges");

  exits(0, await run);
  expect(project.delivered()).toEqual(["a", "b", "c", "d", "q"]);
  expect(project.model.of("execute-task", "a")).toHaveLength(1);
  expect(project.model.of("execute-task", "b")[1].brief).toMatch(/Mind the edges\n- Keep it short/);
  expect(project.model.of("plan-milestone").filter(({ brief }) => brief.includes("Keep it short"))).toHaveLength(1);
});

test("the queue runs in its order, waits for what a milestone depends on, and skips what is parked or discarded", async () => {
  const project = await newProject({ files: { "b.md": specOf(["b"]), "c.md": specOf(["c"]), "d.md": specOf(["d"]) } });
  await project.gsd(0, "plan", "spec.md");
  for (const spec of ["b.md", "c.md", "d.md"]) await project.gsd(0, "queue", "add", spec);
  await project.gsd(0, "queue", "move", "m3", "1");
  await project.gsd(0, "queue", "after", "M002", "M004");
  expect((await project.gsd(1, "queue", "after", "M004", "M002")).output).toContain("would then wait for itself");
  await project.gsd(0, "park", "M004");
  expect((await project.gsd(1, "discard", "M001")).output).toContain("The branch milestone/M001 is deleted");
  await project.gsd(0, "discard", "M001", "--yes");
  expect((await project.gsd(0, "queue")).stdout).toMatch(
    /1\. +M003 +open.*\n2\. +M002 +after M004.*\n3\. +M004 +parked/,
  );
  expect([project.sh("git branch --list 'milestone/*'"), project.has(".gsd/milestones/M001")]).toEqual(["", false]);

  await project.gsd(0, "auto");
  expect(project.delivered()).toEqual(["c"]);
  expect((await project.gsd(1, "auto", "d.md")).output).toContain("gsd unpark M004");
  expect((await project.json("read", "progress")).milestones).toMatchObject({ total: 3, done: 1, parked: 1 });
});

test("undo reverts a delivery beside the user's own work, and a delivered slice can be built again", async () => {
  const project = await newProject({ names: ["a", "b"] });
  await project.auto();
  project.sh("echo mine > mine.txt && git add mine.txt && git commit -qm mine && echo edited >> src/a.sh");
  expect((await project.gsd(10, "undo", "--force")).output).toContain("would overwrite your uncommitted src/a.sh");
  project.sh("git checkout -q src/a.sh && echo more >> mine.txt");
  await project.gsd(0, "undo", "--yes");
  expect([project.delivered(), project.sh("git status --porcelain")]).toEqual([[], " M mine.txt"]);

  await project.gsd(0, "unpark");
  await project.auto();
  expect((await project.gsd(0, "reset-slice", "S01", "--yes")).output).toContain("trunk does not change until");
  expect((await project.gsd(1, "dispatch", "validate")).output).toContain("nothing to validate now");
  await project.gsd(0, "dispatch", "research");
  await project.auto();
  expect(project.model.of("execute-task", "a").map(({ brief }) => brief.includes("Use plain bash."))).toEqual([
    false,
    false,
    true,
  ]);
  expect(await project.statuses()).toEqual(["proven", "proven"]);
  expect(await project.json("stats")).toMatchObject({ milestones: { done: 1 }, criteria: { proven: 2 } });
  expect((await project.gsd(0, "history", "--phase")).stdout).toMatch(/execute-task +6 /);
});

test("a model's proposals are checked against the table, and run only once confirmed", async () => {
  const proposes = (...words) => [call("submit_commands", { commands: [{ words }] })];
  const sorted = [
    { id: 1, classification: "quick-task", why: "Small." },
    { id: 2, classification: "inject", why: "No milestone is open for it." },
  ];
  const project = await newProject({
    script({ type, turn, brief }) {
      if (type === "triage") return [call("submit_triage", { captures: sorted.slice(0, turn + 1) })];
      if (type === "do")
        return [
          proposes("waive", "C1", "--reason", "x"),
          proposes("hooks", "trust"),
          proposes("history", "--no-such"),
          [call("submit_commands", { commands: [{ words: ["history"] }], answer: "Chats are not in it." })],
        ][turn];
      if (type === "rethink") return proposes("backlog", "promote", /(\d+): Dark/.exec(brief)[1]);
      return [write("x", "x")];
    },
  });
  await project.gsd(0, "capture", "--", "--help is wrong; $(touch owned)");
  await project.gsd(0, "capture", "Dark mode");
  expect((await project.gsd(1, "triage")).output).toMatch(
    /quick-task: Small\.\ngsd backlog add -- 'Dark mode'[\s\S]*--yes/,
  );
  await project.gsd(0, "triage", "--yes");
  expect(project.model.of("triage").map(({ news }) => news.includes("missing: 2"))).toEqual([false, true]);
  await project.gsd(1, "rethink", "it is time for the backlog");
  await project.gsd(0, "rethink", "it is time for the backlog", "--yes");
  expect(project.model.of("rethink")).toHaveLength(1);
  const { queue } = await project.json("queue");
  expect([queue.map(({ id, title }) => `${id} ${title}`), project.has("owned")]).toEqual([
    ["Q001 --help is wrong; $(touch owned)", "M001 Dark mode"],
    false,
  ]);

  const { stdout, output } = await project.gsd(0, "progress", "--do", "what ran lately?");
  expect(stdout).toContain("triage talk/");
  expect(output).toContain("Chats are not in it.");
  expect(
    project.model
      .of("do")
      .slice(1)
      .map(({ news }) => news),
  ).toEqual([
    expect.stringContaining("not among the commands"),
    expect.stringContaining("Only a person"),
    expect.stringContaining("no flag --no-such"),
  ]);
});

test("undoing a task keeps the user's commits on the milestone's branch, and reaches above a monorepo's folder", async () => {
  const project = await newProject({
    files: { "lock.txt": "old\n", "app/package.json": "{}", "app/spec.md": specOf(["a", "b"]), "app/check.sh": "true" },
    script: ({ name }, usual) => name === "b" && [bash("echo new > ../lock.txt"), ...usual],
  });
  project.dir += "/app";
  await project.auto(0, "--no-deliver");
  expect(project.sh("git show milestone/M001:lock.txt")).toBe("new");
  project.sh(`git worktree add -q ../../side milestone/M001 && cd ../../side
    echo mine > app/mine.txt && git add -A && git commit -qm mine`);
  await project.gsd(0, "undo-task", "S01/T02", "--yes");
  expect(project.sh("cd ../../side && ls app/src && cat lock.txt app/mine.txt")).toBe("a.sh\nold\nmine");
  await project.gsd(0, "auto");
  expect(project.sh("ls src && cat mine.txt ../lock.txt")).toBe("a.sh\nb.sh\nmine\nnew");
});

test("a clone reopens delivered work, and undo finishes what a revert by hand began", async () => {
  const project = await newProject({ names: ["a", "b"] });
  await project.auto();
  project.sh("git clone -q . ../clone && git revert --no-edit HEAD");
  expect((await project.gsd(0, "undo", "--yes")).output).toContain("reverted on trunk already");
  expect((await project.json("queue")).queue).toMatchObject([{ id: "M001", status: "parked" }]);

  project.dir = `${project.root}/clone`;
  expect((await project.gsd(0, "undo-task", "M001/S01/T02", "--yes")).output).toContain("The code of S01/T02 stays");
  project.sh("git commit -q --allow-empty -m later");
  expect((await project.json("queue")).queue).toMatchObject([{ status: "open", tasks: { done: 1, total: 2 } }]);
  project.model.script = ({ name }) => name && [bash("echo '# again' >> src/b.sh"), done()];
  await project.gsd(0, "auto");
  expect([project.sh("git status --porcelain"), project.read("src/b.sh")]).toEqual([
    "",
    expect.stringContaining("# again"),
  ]);

  await project.gsd(0, "reset-slice", "S01", "--yes");
  await project.gsd(0, "next");
  expect(project.sh("git status --porcelain")).toContain(" M .gsd/milestones/M001/");
  await project.gsd(0, "discard", "M001", "--yes");
  expect(project.sh("git status --porcelain")).toBe("");
});

test("a quick task that is paused in a live run is steered, and resumed with it", async () => {
  const [own, handed] = [gate(), gate()];
  const project = await newProject({
    script({ name, id, turn }) {
      if (name === "a" && turn === 0) return own.wait().then(() => [bash("sleep 0.5")]);
      if (id !== "Q001/S01/T01") return undefined;
      if (turn === 0) return handed.wait().then(() => [bash("sleep 0.5")]);
      return [...files("q"), done({ check: "bash test/q.test.sh" })];
    },
  });
  const run = project.start(["auto", "spec.md"]);
  await own.reached();
  const killed = project.start(["park"]);
  await until(() => killed.seen.output.includes("Waiting for the run"));
  killed.kill();
  const fromUnit = project.start(["discard", "M001", "--yes"], { env: { GSD_UNIT: "1" } });
  expect(exits(1, await fromUnit).output).toContain("A unit cannot");
  const quick = project.start(["quick", "add q"]);
  await until(() => quick.seen.output.includes("Waiting for the run"));
  own.open();
  await handed.reached();
  await project.gsd(0, "steer", "--soft", "Mind the edges");
  await project.gsd(0, "pause");
  handed.open();
  await run;
  expect((await quick).stdout).toContain("gsd resume");
  await project.gsd(0, "resume");
  expect(project.delivered()).toEqual(["a", "q"]);
  expect(project.model.requests.findLast(({ id }) => id === "Q001/S01/T01").body).toContain("Mind the edges");
});

test("every phase can be dispatched, and runs alone", async () => {
  const project = await newProject({
    names: ["a", "b"],
    script({ type }, usual) {
      if (type === "replan-slice" || type === "reassess-roadmap") return [call("submit_plan", { slices: [] })];
      if (type !== "plan-milestone") return undefined;
      const { slices } = usual[0].args;
      slices.push({ ...slices[0], id: "S02", tasks: slices[0].tasks.splice(1) });
    },
  });
  await project.gsd(0, "queue", "add", "spec.md");
  const phases = ["research", "plan", "execute", "uat", "reassess", "replan", "execute", "validate"];
  for (const phase of phases) await project.gsd(0, "dispatch", phase, "--note", `On ${phase}`);
  expect([project.model.requests.map(({ type }) => type.split("-")[0]).join(" "), project.delivered()]).toEqual([
    "research plan execute run reassess replan execute validate",
    [],
  ]);
  expect(phases.filter((phase, at) => !project.model.requests[at].brief.includes(`On ${phase}`))).toEqual([]);
  await project.gsd(0, "dispatch", "complete");
  expect(project.delivered()).toEqual(["a", "b"]);
});
