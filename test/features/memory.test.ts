import { join } from "node:path";
import { expect, test } from "vitest";
import { newMilestone, newTask } from "../../src/core/model.ts";
import { Store } from "../../src/store/store.ts";
import { bash, call, done, files } from "../support/model.ts";
import { frontMatter, newProject } from "../support/project.ts";

const load = (...names) => call("load", { names });
const SKILL = `${frontMatter({ name: "house", description: "The house style" })}\nIndent with tabs.\n`;

test("what is learned reaches later tasks, the delivery and a clone, along with a rule that a command added", async () => {
  const script = ({ type, name, turn }, usual) => {
    if (type === "plan-milestone") usual[0].args.assumptions = ["Plain bash is enough"];
    if (name !== "a") return;
    return [
      [load("memory", "runs", "house")],
      [
        call("remember", { kind: "pattern", text: "One echo for each script" }),
        call("exec", { command: 'seq 5000; echo "mode $FLAVOUR"; exit 3' }),
      ],
      [call("search_runs", { query: "4242" })],
      [...files("a"), done({ learned: ["Each test.sh needs an assert helper"] })],
    ][turn];
  };
  const project = await newProject({
    names: ["a", "b"],
    chained: true,
    script,
    files: { ".gsd/skills/house/SKILL.md": SKILL },
    env: { FLAVOUR: "mild" },
    preferences: { language: "German", context_mode: { exec_env_allowlist: ["FLAVOUR"] } },
  });
  await project.gsd(0, "knowledge", "rule", "Never use awk", "--why", "It differs on macOS");
  await project.auto();

  const [, loaded, ran, searched] = project.model.of("execute-task", "a").map(({ news }) => news);
  expect(loaded).toContain("Indent with tabs.");
  expect([ran.length < 600, ran]).toEqual([
    true,
    expect.stringMatching(/Kept as P001[\s\S]*5000\nmode mild\n.*\.log\]\n.*code 3/),
  ]);
  expect(searched).toMatch(/\.log\n {2}4242$/);
  for (const { brief, messages } of project.model.requests) {
    expect([brief, messages[0].content]).toEqual([
      expect.stringContaining("K001 Never use awk (why: It differs on macOS)"),
      expect.stringContaining("will read in German"),
    ]);
  }
  expect(project.model.of("execute-task", "b")[0].brief).toContain("L001 Each test.sh needs an assert helper");
  expect(project.model.of("validate-milestone")[0].brief).not.toContain("assert helper");
  expect(project.sh("git status --porcelain")).toBe("");
  expect(project.read(".gsd/milestones/M001/M001-LEARNINGS.md")).toMatch(
    /Plain bash[\s\S]*assert helper[\s\S]*One echo/,
  );
  expect(await project.json("skill-health", "house")).toMatchObject([{ uses: 1, successRate: 1 }]);

  project.sh("git clone -q . ../clone");
  project.dir = join(project.root, "clone");
  const { found } = await project.json("graph", "query", "assert", "helper");
  expect(found.edges).toContainEqual({ from: "L001", relation: "learned-in", to: "M001/S01/T01" });
  expect((await project.json("memory")).memories.map(({ id }) => id)).toEqual(["D001", "K001", "P001", "L001"]);
  expect(project.sh("git status --porcelain; ls .git | grep gsd || true")).toBe("");
  // Rows that two branches add merge by themselves.
  project.sh(`add() { echo "| L002 | $1 | | | |" >> .gsd/KNOWLEDGE.md; git commit -qam "$1"; }
    git switch -qc other && add Theirs && git switch -q trunk && add Ours && git merge -q --no-edit other`);
  expect(project.read(".gsd/KNOWLEDGE.md")).toMatch(/Ours.*\n.*Theirs/);
});

test("a rule that was edited by hand is obeyed, and stays uncommitted", async () => {
  const project = await newProject({
    files: { ".gsd/KNOWLEDGE.md": "## Rules\n- Never use sed\n" },
    script: ({ type, turn }) => type === "execute-task" && [[...files("a"), done({ learned: ["Mind the gap"] })]][turn],
    names: ["a"],
  });
  project.sh("echo '- Never use awk' >> .gsd/KNOWLEDGE.md");
  await project.gsd(0, "knowledge", "rule", "Ship on Mondays");
  const before = project.read(".gsd/KNOWLEDGE.md");
  expect((await project.auto()).output).toContain("its new rows wait");
  expect(project.model.of("execute-task")[0].brief).toContain("Never use awk");
  expect(project.read(".gsd/KNOWLEDGE.md")).toBe(before);
  expect(project.sh("git show HEAD:.gsd/KNOWLEDGE.md")).toBe("## Rules\n- Never use sed");
  expect((await project.json("memory")).memories.map(({ text }) => text)).toContain("Mind the gap");
});

test("with 200 kB of notes and 20 finished milestones, a small task starts within a fixed budget", async () => {
  const rows = (letter, count, text) =>
    Array.from(
      { length: count },
      (_, at) => `| ${letter}${at + 1} | ${text} number ${at}, ${"so it goes ".repeat(16)}|\n`,
    ).join("");
  const project = await newProject({
    script: ({ type, turn }) =>
      type === "execute-task" &&
      [[load("memory")], [call("recall", { query: "zebra" })], [bash("echo 1 > rate.txt"), done()]][turn],
    files: {
      ".gsd/DECISIONS.md": `| # | Decision |\n|-|-|\n${rows("D", 400, "A decision on the rate")}| D999 | Zebra stripes stay |\n`,
      ".gsd/KNOWLEDGE.md": `| # | Rule |\n|-|-|\n${rows("K", 200, "A rule")}\n| # | What Happened |\n|-|-|\n${rows("L", 400, "A lesson")}| L999 | The VAT rate is cached |\n`,
    },
  });
  expect(project.read(".gsd/DECISIONS.md").length + project.read(".gsd/KNOWLEDGE.md").length).toBeGreaterThan(200_000);
  const store = new Store(join(project.dir, ".git/gsd"), true);
  for (let at = 1; at <= 20; at++) {
    const report = { summary: "Did it. ".repeat(200), learned: [], supersedes: [] };
    const tasks = [newTask({ id: "S01/T01", title: "Old", do: "Old.", check: "true", status: "landed", report })];
    const fields = { id: `M${String(at).padStart(3, "0")}`, title: "Old", source: `${at}.md`, target: "trunk", tasks };
    store.milestones.add(newMilestone({ ...fields, status: "delivered" }), { event: "added" });
  }
  store.db.close();
  await project.gsd(0, "quick", "Change the VAT rate");
  const [first, , recalled] = project.model.requests;
  expect(first.body.length).toBeLessThan(16_000);
  expect(first.brief).toMatch(
    /\(\d+ more are left out[\s\S]*L999 The VAT rate is cached[\s\S]*79\d of the project's memories/,
  );
  expect([first.brief.includes("Zebra"), recalled.news]).toEqual([false, "- D999 Zebra stripes stay"]);
});

test("the chat has the rules, the memories that match, skills and the language, and can add a rule", async () => {
  const project = await newProject({
    script: ({ turn }) =>
      [[load("memory", "debugging")], [call("remember", { kind: "rule", text: "Ship on Mondays" })], "Done."][turn],
    files: { ".gsd/KNOWLEDGE.md": "## Rules\n- Never use sed\n\n## Lessons\n- The cache is cold\n- Zebras bite\n" },
    preferences: { language: "German", always_use_skills: ["security"], avoid_skills: ["refactoring", "runs"] },
  });
  await project.gsd(0, "-p", "Why is the cache slow?");
  const [first, second] = project.model.requests;
  const has = (text) => first.body.includes(text);
  expect(["Never use sed", "cache is cold", "in German", "Bound parameters", "debugging: "].map(has)).not.toContain(
    false,
  );
  expect(["Zebras", "refactoring", "runs: ", "available_skills"].map(has)).not.toContain(true);
  expect([second.messages[0], second.news]).toEqual([first.messages[0], expect.stringContaining("Stop changing code")]);
  expect(project.read(".gsd/KNOWLEDGE.md")).toMatch(
    /^## Rules\n- Never use sed\n[\s\S]*\| K001 \| {2}\| Ship on Mondays/,
  );
});

test("a chat in a subfolder masks the keys in the .env at the top", async () => {
  const key = "q7Zk29fLm4Xw81Rt";
  const project = await newProject({
    files: { "app/package.json": "{}" },
    script: ({ turn }) => [[bash("cat ../.env")], "Done."][turn],
  });
  project.sh(`echo SHOP_API_KEY=${key} > .env`);
  project.dir = join(project.dir, "app");
  await project.gsd(0, "-p", "Show the settings");
  expect(project.model.requests[1].news).toContain("SHOP_API_KEY=[masked-secret]");
});
