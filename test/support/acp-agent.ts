// An ACP agent on the official SDKs, which does units as the scripted model would. Its argument picks a habit.
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk/unstable";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { bash, describeRequest, done, files, usualReply } from "./model.ts";

const habit = process.argv[2];
const log = (entry) => appendFileSync(join(process.env.HOME, "agent.log"), `${JSON.stringify(entry)}\n`);
const tools = new Client({ name: "agent", version: "1" });
const cancelled = Promise.withResolvers();
const models = { id: "m", name: "Model", category: "model", type: "select", currentValue: "small" };
const configOptions = [{ ...models, options: [{ value: "small", name: "Small" }] }];
let cwd = "";

async function work(text, client) {
  const request = describeRequest([{ role: "user", content: text }], "");
  const update = (update) => client.notify("session/update", { sessionId: "s", update });
  const may = async (toolCall) => {
    const options = ["allow_once", "reject_once"].map((kind) => ({ kind, name: kind, optionId: kind }));
    const asked = { sessionId: "s", toolCall: { toolCallId: crypto.randomUUID(), ...toolCall }, options };
    return (await client.request("session/request_permission", asked)).outcome.optionId === "allow_once";
  };
  const edit = (path) => may({ kind: "edit", locations: [{ path }] });
  const allowed = [
    await edit(join(cwd, "x")),
    await edit(join(process.env.HOME, "x")),
    await may({ kind: "execute", title: "echo gsd_unit" }),
  ];
  log({ type: request.type, pid: process.pid, allowed, text });
  if (habit === "hangs") return new Promise(() => undefined);
  for (let count = 0; habit === "roams" && count < 50; count++) {
    await update({
      sessionUpdate: "tool_call",
      toolCallId: `own${count}`,
      title: `look ${count}`,
      status: "completed",
    });
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
  const isFirstTry = request.name === "a" && !text.includes("got wrong");
  for (const { name, args } of isFirstTry ? [...files("a", "wrong"), bash("git push"), done()] : usualReply(request)) {
    log({ name, result: await tools.callTool({ name, arguments: args }) });
  }
}

acp
  .agent({ name: "scripted" })
  .onRequest("initialize", () => ({ protocolVersion: acp.PROTOCOL_VERSION }))
  .onRequest("session/new", async ({ params }) => {
    if (habit === "signed-out") throw acp.RequestError.authRequired();
    const [{ command, args }] = params.mcpServers;
    cwd = params.cwd;
    await tools.connect(new StdioClientTransport({ command, args }));
    return { sessionId: "s", configOptions };
  })
  .onRequest("session/set_config_option", ({ params }) => {
    if (params.value !== "small") throw acp.RequestError.invalidParams();
    return { configOptions };
  })
  .onRequest("session/prompt", async ({ params, client }) => {
    await Promise.race([work(params.prompt[0].text, client), cancelled.promise]);
    const cost = { amount: 0.25, currency: "USD" };
    await client.notify("session/update", {
      sessionId: "s",
      update: { sessionUpdate: "usage_update", used: 1, size: 9, cost },
    });
    return { stopReason: "cancelled", usage: { totalTokens: 110, inputTokens: 100, outputTokens: 10 } };
  })
  .onNotification("session/cancel", cancelled.resolve)
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)))
  .closed.then(() => process.exit());
