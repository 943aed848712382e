import { expect, test } from "vitest";
import { newMilestone } from "../../src/core/model.ts";
import { literal, pullBody } from "../../src/core/pull.ts";
import { timeOf } from "../../src/core/time.ts";
import { betweenTurns, inTurn } from "../../src/engine/delivery/turns.ts";
import { MASK, Secrets } from "../../src/guard/secrets.ts";
import { cleanerOf, findingsIn, requireClean } from "../../src/ship/scan.ts";
import { adviceFor, highestLabel, labelOfCommit } from "../../src/train/train.ts";
import { dummyToken } from "../support/project.ts";

const scanner = { project: { root: "/srv/app", commonDir: "/srv/app/.git" }, secrets: new Secrets({}) };
const token = dummyToken();

test.each([
  ["at run (/home/ann/app/a.js:3:1)", "a local path"],
  ["file:///Users/ann/a.js", "a local path"],
  ["C:\\Users\\ann\\a.js", "a local path"],
  ['"c:\\\\Users\\\\ann"', "a local path"],
  ["PATH=/bin:/mnt/c/Users/ann", "a local path"],
  ["cd /srv/app", "a local path"],
  [`key ${MASK}`, "the mask of a secret"],
  [`${token.slice(0, 9)}\u200b${token.slice(9)}`, "a github credential"],
])("%s may not be published", async (text, what) => {
  expect(await findingsIn(scanner, "body", `Fine.\r\n${text}`)).toEqual([`body:2 holds ${what}`]);
});

test("web addresses and paths in the repository may be published", async () => {
  const text = "https://example.com/home/ann src/home/page.ts ./Users/list.ts ~/.gsd /srv/application /usr/bin/env";
  expect(await findingsIn(scanner, "body", text)).toEqual([]);
});

test("every text of a request is scanned, names included, and one too large is refused", async () => {
  for (const data of [
    { labels: ["a", token] },
    { files: { [token]: { content: "" } } },
    { body: "a ".repeat(2 ** 20 + 1) },
  ]) {
    const { message } = await requireClean(scanner, data).catch((error) => error);
    expect(message).toMatch(/^Not published/);
    expect(message).not.toContain(token);
  }
});

test("whatever a model wrote, its cell stays one cell and passes the scan", async () => {
  const parts = [
    "/home/ann/x.ts",
    "/srv/app",
    "C:\\Users\\a",
    MASK,
    token,
    "|",
    "\\",
    "\n",
    " ",
    "`",
    "<!--",
    "@ann",
    "#1",
    "(",
    "\u001b[2J",
  ];
  let seed = 7;
  const pick = () => {
    seed = (seed * 48271) % 2147483647;
    return parts[seed % parts.length];
  };
  await scanner.secrets.find(token);
  for (let round = 0; round < 200; round++) {
    const cell = literal(cleanerOf(scanner)(Array.from({ length: 6 }, pick).join("")));
    expect(await findingsIn(scanner, "cell", cell), cell).toEqual([]);
    expect(cell.replace(/\\./g, "").replaceAll("&#8203;", " ")).not.toMatch(/[|\n<`]|[@#]\w/);
  }
});

test("a proof table that is too long for GitHub says what it leaves out", () => {
  const criteria = Array.from({ length: 2000 }, (_, at) => ({ id: `C${at}`, text: "word ".repeat(40), state: "new" }));
  const body = pullBody(newMilestone({ id: "M001", title: "T", source: "s", target: "t", criteria }), "abc", String);
  expect(body.length).toBeLessThan(65_536);
  expect(body).toMatch(/2000 not judged yet[\s\S]*\d+ more do not fit here/);
});

test.each([
  [["docs: a", "fix(x): b"], "patch"],
  [["fix: a", "feat: b", "Words"], "minor"],
  [["feat: a", "refactor!: b"], "major"],
  [["fix: a\n\nBREAKING CHANGE: gone"], "major"],
  [["docs: a", "ci: b"], "no-release"],
  [["docs: a", "Words"], undefined],
])("the commits %j ask for %s", (messages, label) => {
  expect(highestLabel(messages.map(labelOfCommit))).toBe(label);
});

test("a train holds only for unfolded work that is due within one gate", () => {
  const at = (minutes) => new Date(minutes * 60_000).toISOString();
  const cars = [
    { name: "late", eta: at(-5) },
    { name: "far", eta: at(90) },
    { name: "in", head: "a", eta: at(1) },
    { name: "any" },
  ];
  expect([adviceFor({ cars }, 3_600_000, 0), adviceFor({ cars }, undefined, 0)]).toEqual(["hold for late", "unknown"]);
  expect(timeOf("2030-01-31T17:00:00+01:00")).toBe("2030-01-31T16:00:00.000Z");
  for (const text of ["2030-01-31T17:00:00", "+0m", "+5", "soon", "2030-13-45T00:00:00Z"])
    expect(() => timeOf(text)).toThrow("Give");
});

test("a look at the checkout does not count if any delivery overlaps it", async () => {
  const place = { project: { stateDir: "/srv/app/.git/gsd" } };
  const look = (during) => betweenTurns(place, "delivering", async () => (await during?.()) ?? "seen");
  const { promise, resolve } = Promise.withResolvers();
  const delivery = inTurn(place, "delivering", () => promise);
  expect(await look()).toBeUndefined();
  resolve();
  await delivery;
  expect(await look(() => inTurn(place, "delivering", async () => undefined))).toBeUndefined();
  expect(await look()).toBe("seen");
});
