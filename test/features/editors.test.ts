import { existsSync } from "node:fs";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";
import { expect, test } from "vitest";
import { ask, write } from "../support/model.ts";
import { exits, gate, newProject, until } from "../support/project.ts";

/** `verdicts` answer the chat's requests to use a tool, in order. */
async function editorOn(project, verdicts = []) {
  const run = project.start(["--mode", "acp"], { input: null });
  const updates = [];
  const { agent } = acp
    .client({ name: "editor" })
    .onNotification("session/update", ({ params }) => void updates.push(params.update))
    .onRequest("session/request_permission", ({ params }) => ({
      outcome: {
        outcome: "selected",
        optionId: params.toolCall.title ? params.options.at(-1).optionId : verdicts.shift(),
      },
    }))
    .connect(
      acp.ndJsonStream(
        Writable.toWeb(run.child.stdin),
        Readable.toWeb(run.child.stdout).pipeThrough(new TextEncoderStream()),
      ),
    );
  await agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION });
  const of = (kind) => updates.filter(({ sessionUpdate }) => sessionUpdate === kind);
  return {
    run,
    agent,
    of,
    said: () =>
      of("agent_message_chunk")
        .map(({ content }) => content.text)
        .join(""),
  };
}

test("an editor builds a milestone, answers its question, chats, cancels and loads the session again", async () => {
  const held = gate();
  const project = await newProject({
    async script({ type, round, news }) {
      if (type) return type === "execute-task" && round === 0 ? [ask("Which zone?", ["Local", "UTC"])] : undefined;
      if (news.includes("Take long")) await held.wait();
      if (news.includes("Fail")) return { status: 400, message: "Bad request here" };
      return news.includes("Write a note") ? [write("note.txt", "hi")] : "Written\u2028down.";
    },
  });
  const { run, agent, of, said } = await editorOn(project, ["no", "always", "no"]);
  const place = { cwd: project.dir, mcpServers: [{ name: "from editor", command: "true", args: [], env: [] }] };
  const { sessionId } = await agent.request("session/new", place);
  const prompt = async (text, ...more) =>
    (await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }, ...more] })).stopReason;

  expect(await prompt("/auto ", { type: "resource_link", name: "spec.md", uri: `file://${project.dir}/spec.md` })).toBe(
    "end_turn",
  );
  expect(said()).toContain("1 proven");
  expect(project.delivered()).toEqual(["a"]);
  expect(project.model.of("execute-task").at(-1).news).toContain("UTC");
  expect(of("plan").at(-1).entries).toMatchObject([{ content: "S01/T01 Add a", status: "completed" }]);
  expect(of("available_commands_update")[0].availableCommands.map(({ name }) => name)).toContain("auto");

  await prompt("Write a note");
  expect(existsSync(join(project.dir, "note.txt"))).toBe(false);
  await prompt("Write a note");
  expect(project.read("note.txt")).toBe("hi");
  expect(await prompt("Write a note")).toBe("end_turn");
  expect(project.model.requests.at(-1).body).toContain("mcp:from_editor");
  expect(of("tool_call").at(-1)).toMatchObject({ kind: "edit", locations: [{ path: `${project.dir}/note.txt` }] });
  expect(of("tool_call_update").at(-1).status).toBe("completed");
  expect(said()).toMatch(/Written\u2028down.$/);
  await expect(prompt("Fail")).rejects.toThrow("Bad request here");
  const long = prompt("Take long");
  await held.reached();
  await agent.notify("session/cancel", { sessionId });
  expect(await long).toBe("cancelled");
  run.child.stdin.end();
  exits(0, await run);

  const again = await editorOn(project);
  await again.agent.request("session/load", { sessionId, ...place });
  expect(again.of("user_message_chunk")[0].content.text).toBe("Write a note");
  again.run.child.stdin.end();
  exits(0, await again.run);
});

const eventsIn = (stdout) =>
  stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

test("--mode json and --mode rpc carry a run's events", async () => {
  const project = await newProject();
  const planned = eventsIn((await project.gsd(0, "--mode", "json", "/gsd plan spec.md")).stdout);
  expect(planned).toContainEqual(
    expect.objectContaining({ type: "tool_execution_start", unitId: "M001", toolName: "submit_plan" }),
  );
  const run = project.start(["--mode", "rpc"], { input: null });
  run.child.stdin.write('{"type":"prompt","id":"1","message":"/gsd auto"}\n');
  await until(() => run.seen.stdout.includes('"type":"response"'));
  run.child.stdin.end();
  const events = eventsIn((await run).stdout);
  expect(events).toContainEqual(expect.objectContaining({ event: "task-landed", unitId: "M001/S01/T01" }));
  expect(events.map(({ type }) => type)).toEqual(expect.arrayContaining(["cost_update", "execution_complete"]));
  expect(events.find(({ type }) => type === "headless_result").status).toBe("success");
});
