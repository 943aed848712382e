// Needs npm's registry, for the real Codex, Claude Code and their ACP adapters.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bash, describeRequest, done, files, usualReply } from "../support/model.ts";
import { dummyToken, newProject } from "../support/project.ts";
import { withVendors } from "../support/vendors.ts";

const unitOf = ({ text }) => describeRequest([{ role: "user", content: text }], "");

test.each([
  ["codex/scripted", "claude-code/sonnet"],
  ["claude-code/sonnet", "codex/scripted"],
])("%s builds a task, and %s plans and reviews it", async (execution, planning) => {
  const token = dummyToken();
  const project = await newProject({ preferences: { models: { execution, planning } }, files: { "notes.txt": token } });
  rmSync(join(project.home, ".gsd/agent/models.json"));
  const { requests } = await withVendors(project, (request) => {
    const unit = unitOf(request);
    if (unit.type !== "execute-task" || request.text.includes("expected a, got wrong")) return usualReply(unit);
    return request.turn === 0
      ? [...files("a", "wrong"), bash("cat notes.txt; git push")]
      : request.turn === 1
        ? [bash("cat notes.txt")]
        : [done()];
  });
  const { output } = await project.start(["auto", "spec.md"]);
  console.log(
    output,
    requests.map(
      (r) => `${r.vendor} ${r.model} ${unitOf(r).type} ${r.turn} ${r.body.length} ${r.toolNames} ${r.news.slice(-200)}`,
    ),
    (await project.gsd(0, "history", "--json")).stdout,
  );
  expect(project.delivered()).toEqual(["a"]);
  expect(await project.statuses()).toEqual(["proven"]);
  expect(requests.filter(({ body }) => body.includes(token))).toEqual([]);
  expect(
    requests.flatMap(({ toolNames }) => toolNames).filter((name) => /^(Bash|Read|exec_command)$/.test(name)),
  ).toEqual([]);
});
