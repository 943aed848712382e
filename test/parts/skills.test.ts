import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { loadLibrary, suggestionsIn } from "../../src/agent/skills/library.ts";
import { skillDirections, skillShelf } from "../../src/agent/skills/offer.ts";
import { loadPreferences } from "../../src/config/preferences.ts";
import { healthOf } from "../../src/core/skill-health.ts";
import { Store } from "../../src/store/store.ts";
import { frontMatter, put, temporaryFolder } from "../support/project.ts";

const DAY = 86_400_000;
const skill = (name, body = `Do it the ${name} way.`) =>
  `${frontMatter({ name, description: `About ${name}` })}\n${body}\n`;

function open(values, files = {}) {
  const folder = temporaryFolder();
  onTestFinished(vi.unstubAllEnvs);
  vi.stubEnv("HOME", join(folder, "home"));
  vi.stubEnv("GSD_CODING_AGENT_DIR", undefined);
  put(join(folder, "home/.gsd/PREFERENCES.md"), frontMatter(typeof values === "function" ? values(folder) : values));
  for (const [path, content] of Object.entries(files)) put(join(folder, path), content);
  const project = { root: join(folder, "repo"), stateDir: join(folder, "state") };
  const preferences = loadPreferences(undefined).values;
  const host = {
    store: new Store(project.stateDir, true),
    unit: { type: "t", id: "u" },
    commands: { logsDir: folder },
  };
  const kits = (role = "worker", more = {}) => skillShelf({ project, preferences, role, access: "write", ...more });
  const names = async (...site) => (await kits(...site)).map(({ name }) => name).sort();
  return { folder, host, preferences, kits, names, library: () => loadLibrary({ root: project.root, preferences }) };
}

test("skills come from the project, the user, Pi's packages and paths, and the chat needs trust for the project's", async () => {
  const { names, kits, host, folder } = open(
    (root) => ({ avoid_skills: ["refactoring", "security"], prefer_skills: [join(root, "elsewhere")] }),
    {
      "repo/.gsd/skills/a/SKILL.md": skill("testing", "Ours."),
      "repo/.agents/skills/b/SKILL.md": `\uFEFF${skill("own").replaceAll("\n", "\r\n")}`,
      "home/.gsd/agent/skills/c/SKILL.md": skill("user"),
      "home/.gsd/agent/skills/c/scripts/run.sh": "#!/bin/sh\n",
      "home/.agents/skills/d/SKILL.md": skill("shared"),
      "home/.gsd/agent/settings.json": JSON.stringify({ packages: ["../../pack"] }),
      "home/pack/skills/e/SKILL.md": skill("packed"),
      "elsewhere/SKILL.md": skill("far"),
    },
  );
  expect(await names()).toEqual(["debugging", "far", "own", "packed", "shared", "testing", "user"]);
  expect(await names("chat")).toEqual(["debugging", "far", "packed", "shared", "testing", "user"]);
  expect(await names("worker", { bare: true })).toEqual(["debugging", "testing"]);
  const guide = async (name) => (await (await kits()).find((kit) => kit.name === name).open(host)).guide;
  expect([await guide("testing"), await guide("own")]).toEqual(["Ours.", "Do it the own way."]);
  expect(await guide("user")).toContain(`relative to ${folder}/skills/user`);
  expect(readFileSync(`${folder}/skills/user/scripts/run.sh`, "utf8")).toBe("#!/bin/sh\n");
});

test("300 skills take a fixed room, in which a wanted one is sure of a line and a stale one has none", async () => {
  const files = Array.from({ length: 300 }, (_, at) => [`repo/.gsd/skills/s${at}/SKILL.md`, skill(`s${at}`)]);
  const { kits, host } = open({ prefer_skills: ["s99"] }, Object.fromEntries(files));
  vi.setSystemTime(Date.now() - 61 * DAY);
  host.store.skillUses.add("s0", undefined);
  vi.useRealTimers();
  const listed = await kits();
  expect(listed.map(({ name, summary }) => `${name}: ${summary}`).join("\n").length).toBeLessThan(1600);
  expect(listed.slice(0, 2).map(({ name }) => name)).toEqual(["s99", "s1"]);
  const [tool] = (await listed.at(-1).open(host)).tools;
  expect([await tool.run({ name: "s0" }), await tool.run({ name: "s98 please" })]).toEqual([
    "Do it the s0 way.",
    "s98: About s98",
  ]);
  expect((await kits())[1].name).toBe("s0");
});

test("the preferences become directions, and a name or file that is wrong is reported", async () => {
  const { library, preferences } = open(
    {
      always_use_skills: ["short", "long", "typo"],
      prefer_skills: ["testing"],
      skill_rules: [{ when: "the work is on SQL", use: ["migrations"], avoid: ["refactoring"] }],
    },
    {
      "repo/.gsd/skills/a/SKILL.md": skill("short"),
      "repo/.gsd/skills/b/SKILL.md": skill("long", "word ".repeat(5000)),
      "repo/.gsd/skills/c/SKILL.md": "No front matter",
    },
  );
  const { text, used } = skillDirections(await library(), preferences, undefined);
  expect(text).toMatch(
    /short way\.\n\nLoad the skill "long".*\n\n.*: testing\n\n.*\n- When the work is on SQL: load migrations\. Do not load refactoring\.$/,
  );
  expect([used, (await library()).problems]).toEqual([
    ["short"],
    [expect.stringMatching(/c\/SKILL.md: description/), expect.stringMatching(/"typo", which is not installed/)],
  ]);
});

test.each([
  ["package.json", '{"description": "react to events", "dependencies": {"express": "5"}}', ["http-api"]],
  ["package.json", '{"dependencies": {"react": "19", "@prisma/x": "1"}}', ["web-ui"]],
  ["requirements.txt", "requests\nDjango==5.0\n", ["http-api", "migrations"]],
  ["go.mod", "require github.com/gin-gonic/gin v1.9.0\n", ["http-api"]],
  ["Cargo.toml", '[dependencies]\nsqlx = "0.8"\n', ["migrations"]],
])("%s with %j suggests skills, which `auto` offers at once", async (file, content, expected) => {
  const suggesting = open({ skill_discovery: {} }, { [`repo/${file}`]: content });
  const suggested = suggestionsIn(await suggesting.library(), suggesting.preferences).map(({ name }) => name);
  expect([suggested, await suggesting.names("planner")]).toEqual([expected, []]);
  expect(await open({ skill_discovery: "auto" }, { [`repo/${file}`]: content }).names("planner")).toEqual(expected);
});

test("a skill is declining when its latest sessions fail or grow", () => {
  const uses = (count, outcome, tokens) => Array(count).fill({ at: 0, outcome, tokens });
  const health = (...some) => healthOf(some.flat(), 60, 59 * DAY);
  expect(health(uses(2, "failed", 100), uses(1, null, 5))).toMatchObject({
    uses: 3,
    isDeclining: false,
    isStale: false,
  });
  expect(health(uses(2, "failed", 100), uses(2, "accepted", 300))).toMatchObject({
    successRate: 0.5,
    tokens: 200,
    isDeclining: true,
  });
  expect(health(uses(5, "failed", 100), uses(10, "accepted", 150))).toMatchObject({
    successRate: 1,
    tokenTrend: 0.5,
    isDeclining: true,
  });
});
