import { request } from "node:http";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { done, write } from "../support/model.ts";
import { newProject } from "../support/project.ts";
import { startWeb } from "../support/web.ts";

test("the server gives no data and does nothing without a session, or to another host or origin", async () => {
  const project = await newProject();
  const { origin, link, stop } = await startWeb(project);
  const call = (path, key, body?, headers = {}) =>
    new Promise((resolve) => {
      const options = { method: body ? "POST" : "GET", headers: { authorization: `Bearer ${key}`, ...headers } };
      request(`${origin}/api/${path}`, options, async (reply) =>
        resolve({ status: reply.statusCode, ...JSON.parse(await text(reply)) }),
      ).end(body && JSON.stringify(body));
    });
  const token = link().split("=")[1];
  const capture = { command: "capture", words: ["--loud should be a flag"] };
  for (const [path, body] of [["view/home"], ["pulse"], ["run", capture], ["reply", { id: 1 }]])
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
  expect((await call("view/knowledge", session)).captures).toMatchObject([{ text: "--loud should be a flag" }]);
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

test("a brief that could run scripts goes back to its session", async () => {
  const policy = `<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">`;
  const page = `<!doctype html><html lang="en"><head>${policy}</head><body>${"<p>Recap.</p>".repeat(50)}</body></html>`;
  const project = await newProject({
    script: ({ round }) => [write(".gsd-run/brief.html", round === 0 ? `<script></script>\n${page}` : page), done()],
  });
  const { output } = await project.gsd(0, "brief", "recap", "the", "checks", "--slides");
  expect(project.model.requests[0].brief).toContain("recap the checks");
  expect(project.sh("cat .gsd/workflow-runs/brief/*/brief.html")).toBe(page);
  expect(output).toContain(".gsd/workflow-runs/brief/");
});
