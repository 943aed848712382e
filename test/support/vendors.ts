// The real Codex and Claude Code, against a scripted model on loopback that speaks both vendors' APIs.
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { serve } from "../../src/demo/chat-server.ts";
import { put } from "./project.ts";
import { installed } from "./tools.ts";

export const vendorsBin = () =>
  join(installed("@agentclientprotocol/codex-acp@2.14.1", "@agentclientprotocol/claude-agent-acp@0.117.1"), ".bin");

const id = () => crypto.randomUUID().slice(0, 8);
const textsIn = (value) =>
  typeof value === "string" ? [value] : typeof value === "object" && value ? Object.values(value).flatMap(textsIn) : [];

function responsesEvents(reply, tools) {
  const itemOf = ({ name, args }) => {
    const namespace = tools.findLast((group) => group.tools?.some((tool) => tool.name === name))?.name;
    return { type: "function_call", call_id: id(), name, namespace, arguments: JSON.stringify(args) };
  };
  const items =
    typeof reply === "string"
      ? [{ type: "message", id: id(), role: "assistant", content: [{ type: "output_text", text: reply }] }]
      : reply.map(itemOf);
  const usage = { input_tokens: 1000, output_tokens: 100, total_tokens: 1100 };
  return [
    { type: "response.created", response: { id: id() } },
    ...items.map((item) => ({ type: "response.output_item.done", item })),
    { type: "response.completed", response: { id: id(), usage } },
  ];
}

function messagesEvents(reply, tools, model) {
  const blockOf = ({ name, args }) => [
    {
      type: "tool_use",
      id: `toolu_${id()}`,
      name: tools.find((tool) => tool.name.split("__").at(-1) === name)?.name ?? name,
      input: {},
    },
    { type: "input_json_delta", partial_json: JSON.stringify(args) },
  ];
  const isText = typeof reply === "string";
  const blocks = isText
    ? [
        [
          { type: "text", text: "" },
          { type: "text_delta", text: reply },
        ],
      ]
    : reply.map(blockOf);
  const usage = { input_tokens: 1000, output_tokens: 100 };
  return [
    {
      type: "message_start",
      message: { id: `msg_${id()}`, type: "message", role: "assistant", model, content: [], usage },
    },
    ...blocks.flatMap(([content_block, delta], index) => [
      { type: "content_block_start", index, content_block },
      { type: "content_block_delta", index, delta },
      { type: "content_block_stop", index },
    ]),
    { type: "message_delta", delta: { stop_reason: isText ? "end_turn" : "tool_use" }, usage },
    { type: "message_stop" },
  ];
}

/** `script(request)` gives calls, text or `{ status }`. Every reply is billed as 1,000 tokens in and 100 out. */
export async function withVendors(project, script) {
  const requests = [];
  const { baseUrl, close } = await serve(async (body, response, { url }) => {
    if (!/responses|messages(\?|$)/.test(url)) return response.writeHead(404).end();
    const { input, messages, model, text, tools = input?.flatMap((item) => item.tools ?? []) ?? [] } = JSON.parse(body);
    const items = input ?? messages;
    const isReply = (item) => item.role === "assistant" || item.type === "function_call";
    const request = {
      ...{ vendor: input ? "codex" : "claude", model, tools, body, text: textsIn(items).join("\n") },
      toolNames: tools.flatMap((tool) => tool.tools ?? tool).map(({ name, type }) => name ?? type),
      turn: items.filter((item, at) => isReply(item) && !isReply(items[at - 1] ?? {})).length,
      news: textsIn(items.slice(items.findLastIndex(isReply) + 1)).join("\n"),
    };
    // Both also ask for a title for the conversation.
    const isWork = tools.length > 0 && !text?.format;
    if (isWork) requests.push(request);
    const reply = isWork ? await script(request) : "A title";
    if (reply.status) return response.writeHead(reply.status).end('{"error":{"message":"Refused"}}');
    const events = input ? responsesEvents(reply, tools) : messagesEvents(reply, tools, model);
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""));
  });
  onTestFinished(close);
  const config = `# My own settings
model = "scripted"
model_provider = "local"
check_for_update_on_startup = false

[analytics]
enabled = false

[features]
plugins = false
apps = false

[model_providers.local]
name = "local"
base_url = "${baseUrl}"
wire_api = "responses"
`;
  put(join(project.home, ".codex/config.toml"), config);
  Object.assign(project.env, {
    PATH: `${vendorsBin()}:${project.env.PATH}`,
    ANTHROPIC_BASE_URL: baseUrl.replace(/\/v1$/, ""),
    ANTHROPIC_API_KEY: "unused",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  });
  return { requests, config };
}
