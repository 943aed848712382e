import { readFileSync } from "node:fs";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { bash, done, write } from "../support/model.ts";
import { gate, newProject, until } from "../support/project.ts";
import { startWeb } from "../support/web.ts";

const callerOf =
  (origin) =>
  (path, key, body?, headers = {}) =>
    new Promise((resolve) => {
      const options = { method: body ? "POST" : "GET", headers: { authorization: `Bearer ${key}`, ...headers } };
      request(`${origin}/api/${path}`, options, async (reply) =>
        resolve({ status: reply.statusCode, ...JSON.parse(await text(reply)) }),
      ).end(body && JSON.stringify(body));
    });

test("the server gives no data and does nothing without a session, or to another host or origin", async () => {
  const project = await newProject();
  const { origin, link, stop } = await startWeb(project);
  const call = callerOf(origin);
  const token = link().split("=")[1];
  const capture = { command: "capture", words: ["--", "--loud=1 should be a flag"] };
  for (const [path, body] of [["view/home"], ["pulse"], ["run", capture], ["reply", { id: 1 }], ["end", { id: 1 }]])
    for (const key of ["", token]) expect((await call(path, key, body)).status).toBe(401);
  const { session } = await call("session", token, {});
  for (const key of [token, session]) expect((await call("session", key, {})).status).toBe(401);
  for (const headers of [
    { host: "other.invalid" },
    { origin: "http://other.invalid" },
    { origin: "http://127.0.0.1:1" },
    { origin: "null" },
  ])
    expect((await call("run", session, capture, headers)).status).toBe(403);
  expect((await call("view/knowledge", session)).captures).toEqual([]);

  expect(await call("run", session, capture, { origin })).toMatchObject({ status: 200, exitCode: 0 });
  expect((await call("view/knowledge", session)).captures).toMatchObject([{ text: "--loud=1 should be a flag" }]);
  const mistakes = [
    ["view/constructor"],
    ["view/home?project=missing"],
    ["run", { command: "nope", words: [] }],
    ["run", { words: 1 }],
  ];
  for (const [path, body] of mistakes) expect((await call(path, session, body)).status).toBe(400);
  expect((await call("run", session, { command: "capture", words: ["x".repeat(130_000)] })).error).toContain("120 kB");
  expect((await project.gsd(1, "--web", "--port", new URL(origin).port)).output).toContain("Choose another");
  await stop();
});

test("with --origin the link names the tunnel, whose pages alone are answered there", async () => {
  const project = await newProject();
  await project.gsd(1, "--web", "--origin", "box.invalid");
  const free = await startWeb(project);
  await free.stop();
  const { link, stop } = await startWeb(project, "--port", new URL(free.origin).port, "--origin=https://box.invalid/");
  expect(link()).toMatch(/^https:\/\/box.invalid\/#token=/);
  // Every request goes to the server's own port, with the headers that a tunnel would pass on.
  const call = callerOf(free.origin);
  const tunnel = { host: "box.invalid", origin: "https://box.invalid" };
  const { session } = await call("session", link().split("=")[1], {}, tunnel);
  const cases = [
    tunnel,
    { origin: tunnel.origin },
    { ...tunnel, origin: "http://box.invalid" },
    { ...tunnel, host: "other.invalid" },
  ];
  const statuses = await Array.fromAsync(
    cases,
    async (headers) => (await call("view/home", session, undefined, headers)).status,
  );
  expect(statuses).toEqual([200, 200, 403, 403]);
  await stop();
});

test("no command holds the page for ever, and one that is running can be ended", async () => {
  const hold = gate();
  const project = await newProject({ script: ({ type }) => (type === "execute-task" ? hold.wait() : undefined) });
  const { origin, link, stop } = await startWeb(project);
  const call = callerOf(origin);
  const { session } = await call("session", link().split("=")[1], {});
  const run = (command) => call("run", session, { command, words: [] });
  for (const line of ["slot run -- true", "worker", "upgrade", "web", "status --follow", "visualize"])
    expect((await run(line)).error).toBe(`Run this in a terminal: gsd ${line}`);
  expect((await run("publish check --body-file -")).text).toContain("Name a file");
  for (const line of ["slot", "lanes", "keys"]) expect((await run(line)).status).toBe(200);

  const adding = run("keys add brave");
  await until(async () => (await call("pulse", session)).dialogs[0]?.secret);
  await call("reply", session, { id: (await call("pulse", session)).dialogs[0].id, value: "made-up" });
  expect((await adding).text).toBe("Stored the key for brave.");

  await project.gsd(0, "queue", "add", "spec.md");
  await run("execute-phase");
  await hold.reached();
  const [job] = (await call("pulse", session)).jobs;
  expect(job).toMatchObject({ name: "auto", runsAgents: true });
  await call("end", session, job);
  await until(async () => (await call("pulse", session)).jobs.length === 0);
  expect((await call("view/home?project=~/../repo", session)).isLive).toBe(false);
  await stop();
});

test("a delivery writes a report that escapes the spec, leaves the checkout clean and replaces nobody's file", async () => {
  const spec = '# Scripts\n\n- `a` prints <img src=x onerror="alert(1)"> its name.\n';
  const project = await newProject({ files: { "spec.md": spec, ".gsd/reports/index.html": "theirs" } });
  await project.auto();
  const page = project.read(".gsd/reports/M001.html");
  expect(page).toContain("&lt;img src=x");
  expect(page).not.toMatch(/<(img|script|link)/);
  expect(page.match(/<h2>[^<]*/g).slice(0, 2)).toEqual(["<h2>Needs a person's eye", "<h2>Proof"]);
  expect(page).toContain('is-proven">proven');
  expect([project.read(".gsd/reports/index.html"), project.sh("git status --porcelain")]).toEqual(["theirs", ""]);

  await project.gsd(0, "queue", "add", "Another idea");
  expect((await project.json("export", "--html")).files).toHaveLength(1);
  expect((await project.json("report", "--html", "--all")).files).toHaveLength(2);
  expect(project.read(".gsd/reports/index.gsd.html").match(/href="[^"]*/g)).toEqual([
    'href="M001.html',
    'href="M002.html',
  ]);
  await project.gsd(1, "report", "M009");
});

const POLICY = `<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">`;
const BRIEF = `<!doctype html><html lang="en"><head>${POLICY}</head><body>${"<p>Recap.</p>".repeat(50)}</body></html>`;

test("a brief that could run scripts goes back to its session", async () => {
  const project = await newProject({
    script: ({ round }) => [write(".gsd-run/brief.html", round === 0 ? `<script></script>\n${BRIEF}` : BRIEF), done()],
  });
  await project.gsd(0, "brief", "recap", "the", "checks", "--slides");
  expect(project.model.requests[0].brief).toMatch(/recap the checks.*slides\W+true/s);
  expect(project.sh("cat .gsd/workflow-runs/brief/*/brief.html")).toBe(BRIEF);
});

test("each mode of a brief gets its topic, sees the uncommitted work and gives a link to its own page", async () => {
  const changes = bash(`git status --short | sed 's/.*/<p>&<\\/p>/' >> .gsd-run/brief.html`);
  const project = await newProject({
    script: ({ turn }) => [[write(".gsd-run/brief.html", BRIEF)], [changes], [done()]][turn],
  });
  project.write("check.sh", "echo edited\n");
  project.write("untracked.txt", "new\n");
  const links = new Set();
  for (const request of ["diagram a=b", "plan retries", "diff", "recap", "table the stores", "slides the design"]) {
    const [link] = /file:\S+/.exec((await project.gsd(0, "brief", ...request.split(" "))).output);
    expect(project.model.requests.at(-1).brief).toMatch(new RegExp(`request\\W+${request}`));
    expect(readFileSync(new URL(link), "utf8")).toMatch(/M +check.sh.*untracked.txt/s);
    links.add(link);
  }
  expect([links.size, project.sh("git status --porcelain")]).toEqual([6, " M check.sh\n?? untracked.txt"]);
});
