// With GSD_SCREENSHOTS set to a folder, each view is also saved there: light, dark and on a phone.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { newMilestone, newTask } from "../../src/core/model.ts";
import { Store } from "../../src/store/store.ts";
import { ask, bash, call, task } from "../support/model.ts";
import { gate, newProject, until } from "../support/project.ts";
import { startWeb } from "../support/web.ts";

const DESKTOP = { width: 1280, height: 860 };
const PHONE = { width: 390, height: 800 };

async function openPage(link) {
  const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath });
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ viewport: DESKTOP });
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (line) => line.text().includes("Content Security") && errors.push(line.text()));
  page.setDefaultTimeout(60_000);
  await page.goto(link);
  const ui = {
    page,
    errors,
    see: (text) => page.getByText(text).first().waitFor(),
    press: (name) =>
      page
        .getByRole("button", { name, exact: typeof name === "string" })
        .first()
        .click(),
    state: (state) => page.locator(`h1 .is-${state}`).waitFor(),
    async type(label, text) {
      await page.getByLabel(label).first().fill(text);
      await page.keyboard.press("Enter");
    },
    async key(key) {
      await page.evaluate(() => document.activeElement.blur());
      await page.keyboard.press(key);
    },
    /** Nothing may be wider than a phone. */
    async look(name) {
      const folder = process.env.GSD_SCREENSHOTS;
      for (const [variant, size, colorScheme] of [
        ["phone", PHONE, "light"],
        ["dark", DESKTOP, "dark"],
        ["light", DESKTOP, "light"],
      ]) {
        await page.setViewportSize(size);
        await page.emulateMedia({ colorScheme });
        if (folder)
          await page.screenshot({ path: join(folder, `${name}-${variant}.png`), fullPage: name === "report" });
        expect(await page.evaluate(() => document.documentElement.scrollWidth), name).toBeLessThanOrEqual(size.width);
      }
    },
  };
  return ui;
}

const NAMES = ["parse", "store", "list", "search", "sort", "export", "help"];
const AFTER = { T03: ["T01", "T02"], T04: ["T02"], T05: ["T03"], T06: ["T03", "T04"] };
const MARKUP = '<img src=x onerror="throw 1">';
const SPEC = `# Bookmarks\n\n${NAMES.map((name) => `- \`${name}\` prints its name.\n`).join("")}- ${MARKUP} is text.\n`;

function planOf(usual) {
  const tasks = NAMES.map((name, at) => task(`T0${at + 1}`, name, [`C${at + 1}`], { depends: AFTER[`T0${at + 1}`] }));
  const slices = [
    { id: "S01", title: "Keep and find bookmarks", demo: "Run bash src/list.sh", tasks: tasks.slice(0, 6) },
    { id: "S02", title: "Help", tasks: tasks.slice(6) },
  ];
  return [call("submit_plan", { title: "Bookmarks", slices, context: usual[0].args.context })];
}

test("a whole milestone is started, answered, steered, paused, retried and read in the browser", async () => {
  const hold = gate();
  let isBroken = true;
  const project = await newProject({
    cost: 3,
    script(request, usual) {
      const { type, name, round, turn } = request;
      if (type === "plan-milestone") return planOf(usual);
      if (name === "search" && round === 0) return [ask("Should a search ignore case?", ["Ignore case", "Match case"])];
      if (name === "list" && turn === 0) return [bash("ls src test")];
      if (name === "list") return hold.wait();
      if (name === "export" && isBroken) return "I have nothing to add.";
    },
  });
  const web = await startWeb(project);
  const { page, errors, see, press, state, type, key, look } = await openPage(web.link());
  await page.getByLabel("Spec").fill(SPEC);
  expect(page.url()).not.toContain("token");
  await page.getByLabel("Show me the plan first").check();
  await look("new");
  await press("Start");
  await see("Build this plan?");
  await look("approve");
  await press("yes");
  await see("Should a search ignore case?");
  await hold.reached();
  await until(async () => (await page.locator(".node.is-done").count()) === 3);
  await page
    .getByLabel("Dismiss")
    .click({ timeout: 500 })
    .catch(() => undefined);
  await look("tasks");

  await page.context().setOffline(true);
  await project.gsd(0, "capture", "Noted while offline");
  await see("The connection is lost");
  await page.context().setOffline(false);
  await key("6");
  await see("Noted while offline");
  await type("A rule for every session", "Quote every variable");
  await page.locator(".rows", { hasText: "Quote every variable" }).waitFor();
  await look("knowledge");
  await key("1");
  await press("Ignore case");
  await see("Question 2 is answered");
  await press("Pause");
  await state("pausing");
  hold.open();
  await state("paused");
  await press("Resume");
  await see("is blocked after 3 attempts");
  await state("blocked");
  await page.locator(".card > header .is-blocked").waitFor();
  await look("blocked");
  isBroken = false;
  await type("Advice", "Write both files");
  await state("delivered");
  expect(project.delivered().sort()).toEqual(NAMES.toSorted());
  expect(project.model.of("execute-task", "search")[1].news).toContain("Ignore case");
  expect(project.model.of("execute-task", "export").at(-1).body).toContain("Write both files");
  await see("Bookmarks: delivered to trunk");

  await press(/Add parse/);
  await see("write src/parse.sh");
  await look("transcript");
  await press("Diff");
  await see("+echo parse");
  await look("diff");
  await page.keyboard.press("Escape");
  await page.locator("dialog").waitFor({ state: "detached" });
  const views = {
    2: ["timeline", "Landed Add parse"],
    3: ["proof", MARKUP],
    4: ["cost", "local/model"],
    7: ["health", "attempt"],
    8: ["preferences", "budget_ceiling"],
  };
  for (const [digit, [name, words]] of Object.entries(views)) {
    await key(digit);
    await see(words);
    await page.getByText("Looking…").first().waitFor({ state: "detached" });
    await look(name);
  }
  await type("budget_ceiling", "25");
  await see("budget_ceiling: 25");
  await type("budget_ceiling", "lots");
  await see("Nothing was changed");
  expect(project.read(".gsd/PREFERENCES.md")).toContain("budget_ceiling: 25");

  for (const idea of ["Tags", "Sync"]) await project.gsd(0, "queue", "add", idea);
  await key("5");
  await press("Move M003 up");
  await page.locator(".rows li:first-child", { hasText: "M003" }).waitFor();
  await look("queue");
  await key(":");
  await type("Such as", "discard M002");
  await see("Go on?");
  await look("confirm");
  await press("yes");
  await page.locator(".is-discarded").waitFor();

  await key("p");
  await type("A folder", project.home);
  await page.getByRole("heading", { name: "home" }).waitFor();
  expect([errors, await page.locator("img").count()]).toEqual([[], 0]);
  await web.stop();
  await page.goto(`file://${project.dir}/.gsd/reports/M001.html`);
  await see(MARKUP);
  await look("report");
  if (process.env.GSD_SCREENSHOTS) await page.pdf({ path: join(process.env.GSD_SCREENSHOTS, "report.pdf") });
});

test("a run is steered and stopped, and outlives the server", async () => {
  const hold = gate();
  const project = await newProject({ script: ({ type }) => (type === "execute-task" ? hold.wait() : undefined) });
  const web = await startWeb(project);
  const { page, see, press, state, type, key, look } = await openPage(web.link());
  await page.getByLabel("Spec").fill("spec.md");
  await key("3");
  await see("No milestone yet");
  await key("1");
  await press("Start");
  await hold.reached();
  await state("running");
  await key("n");
  expect(await page.getByLabel("Spec").inputValue()).toBe("");
  await key(":");
  await type("Such as", "keys add brave");
  await see("gsd keys is running");
  await look("busy");
  await page.keyboard.press("Escape");
  await see("Nothing was changed");
  await key("1");
  await type("Tell the workers", "Keep it short");
  await key("2");
  await see("You said: Keep it short");
  await press("Stop");
  await state("stopped");
  await press("Resume");
  await state("running");
  await web.stop();
  hold.open();
  await until(async () => (await project.json("status")).state !== "running", 120_000);
  expect((await project.json("status")).state).toBe("delivered");
});

test("a workflow's session is shown and stopped", async () => {
  const hold = gate();
  const project = await newProject({ script: () => hold.wait() });
  const web = await startWeb(project);
  const { page, see, press, type, key, look, errors } = await openPage(web.link());
  await see("New milestone");
  await key(":");
  await type("Such as", "brief recap");
  await page.locator(".rows .unit", { hasText: "W001" }).waitFor();
  await look("workflow");
  await press("Stop");
  await page.getByLabel("Spec").waitFor();
  expect(errors).toEqual([]);
  await web.stop();
});

test("with 5,000 tasks and 100,000 events each view draws only a page of them", async () => {
  const project = await newProject();
  const store = new Store(join(project.dir, ".git/gsd"), true);
  const slices = Array.from({ length: 50 }, (_, at) => ({
    id: `S${at + 10}`,
    title: `Part ${at}`,
    demo: "",
    depends: at ? [`S${at + 9}`] : [],
  }));
  const tasks = Array.from({ length: 5000 }, (_, at) => {
    const idOf = (place) => `${slices[Math.floor(place / 100)].id}/T${100 + (place % 100)}`;
    const fields = {
      status: at < 4000 ? "landed" : "pending",
      depends: at % 100 > 3 ? [idOf(at - 4)] : [],
      covers: [`C${at + 1}`],
    };
    return newTask({ id: idOf(at), title: `Task ${at}`, do: "Do it.", check: "true", ...fields });
  });
  const criteria = tasks.map((_, at) => ({ id: `C${at + 1}`, text: `Statement ${at}`, section: "", state: "covered" }));
  store.milestones.add(
    newMilestone({ id: "M001", title: "Large", source: "spec.md", target: "trunk", slices, tasks, criteria }),
    { event: "added" },
  );
  store.db.change({ event: "filled" }, () => {
    for (const { id } of tasks.slice(0, 4000)) {
      const unit = { type: "execute-task", id: `M001/${id}` };
      store.attempts.resume(unit, "Began");
      for (let count = 0; count < 23; count++)
        store.note({ event: count ? "notice" : "snapshot", unitId: unit.id, text: `Event of ${id}` });
      store.attempts.close(unit, "accepted");
    }
  });
  const web = await startWeb(project);
  const { page, see, key, errors } = await openPage(web.link());
  await see("of 5000");
  for (const [digit, words] of [
    ["2", "Event of S49/T199"],
    ["3", "Statement 99"],
    ["4", "M001/S49"],
    ["1", "Task 4059"],
  ]) {
    const began = Date.now();
    await key(digit);
    await see(words);
    if (process.env.GSD_SCREENSHOTS) console.log(`View ${digit}: ${Date.now() - began} ms`);
    expect(await page.locator("*").count()).toBeLessThan(4000);
  }
  await page.getByLabel("Find tasks").fill("Task 4999");
  await page.getByRole("button", { name: /Task 4999/ }).waitFor();
  store.milestones.patchTask("M001", tasks[4999].id, { event: "task-landed" }, { status: "landed" });
  await page.locator(".node.is-done", { hasText: "Task 4999" }).waitFor();
  expect(errors).toEqual([]);
  await web.stop();
});
