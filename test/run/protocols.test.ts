// Stand-ins on loopback for the three wire protocols. They show what is sent, not that a real provider caches it.
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { serve, streamReply } from "../../src/demo/chat-server.ts";
import { describeRequest, usualReply } from "../support/model.ts";
import { newProject, put } from "../support/project.ts";

const KEY = "key-0123456789abcdef";

function send(response, events) {
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""));
}

const anthropic = (response, calls) =>
  send(response, [
    {
      type: "message_start",
      message: {
        id: "m",
        role: "assistant",
        model: "model",
        content: [],
        usage: { input_tokens: 10, cache_read_input_tokens: 90, output_tokens: 0 },
      },
    },
    ...calls.flatMap(({ name, args }, index) => [
      {
        type: "content_block_start",
        index,
        content_block: { type: "tool_use", id: `toolu_${index}`, name, input: {} },
      },
      { type: "content_block_delta", index, delta: { type: "input_json_delta", partial_json: JSON.stringify(args) } },
      { type: "content_block_stop", index },
    ]),
    { type: "message_delta", delta: { stop_reason: "tool_use" }, usage: { output_tokens: 5 } },
    { type: "message_stop" },
  ]);

function responses(response, calls) {
  const output = calls.map(({ name, args }, index) => ({
    type: "function_call",
    id: `fc_${index}`,
    call_id: `call_${index}`,
    name,
    arguments: JSON.stringify(args),
  }));
  const usage = { input_tokens: 100, input_tokens_details: { cached_tokens: 90 }, output_tokens: 5, total_tokens: 105 };
  send(response, [
    { type: "response.created", response: { id: "r" } },
    ...output.flatMap((item, output_index) => [
      { type: "response.output_item.added", output_index, item: { ...item, arguments: "" } },
      { type: "response.output_item.done", output_index, item },
    ]),
    { type: "response.completed", response: { id: "r", status: "completed", output, usage } },
  ]);
}

/** Builds two tasks over one protocol, with a rate limit on the way. Gives the workers' requests. */
async function buildOver(api, reply) {
  const seen = [];
  const endpoint = await serve((text, response, { headers }) => {
    const body = JSON.parse(text);
    const request = describeRequest(
      (body.messages ?? body.input).filter(({ role }) => role),
      text,
    );
    if (seen.push({ body, headers, type: request.type, at: request.at }) > 1) {
      return reply(response, usualReply(request), text.length);
    }
    response.writeHead(429, { "retry-after": "1" }).end("{}");
  });
  onTestFinished(endpoint.close);
  const project = await newProject({ names: ["a", "b"] });
  const baseUrl = api === "anthropic-messages" ? endpoint.baseUrl.replace("/v1", "") : endpoint.baseUrl;
  put(
    join(project.home, ".gsd/agent/models.json"),
    JSON.stringify({ providers: { local: { baseUrl, api, apiKey: KEY, models: [{ id: "model" }] } } }),
  );
  await project.auto();
  expect([
    project.delivered(),
    seen[1].at - seen[0].at >= 950,
    seen.some(({ body }) => JSON.stringify(body).includes(KEY)),
  ]).toEqual([["a", "b"], true, false]);
  return {
    workers: seen.filter(({ type }) => type === "execute-task"),
    planner: seen[0],
    spend: (await project.json("status")).spend,
  };
}

test("Anthropic Messages: cache markers close the tools, the system prompt and the conversation", async () => {
  const {
    workers: [first, second],
    spend,
  } = await buildOver("anthropic-messages", anthropic);
  const { tools, system, messages } = first.body;
  expect(
    [tools.at(-1), system.at(-1), messages.at(-1).content.at(-1)].map((block) => block.cache_control?.type),
  ).toEqual(["ephemeral", "ephemeral", "ephemeral"]);
  expect([second.body.tools, second.body.system, first.headers["x-api-key"], spend.cacheRead]).toEqual([
    tools,
    system,
    KEY,
    360,
  ]);
});

test("OpenAI Responses: sessions of one role share a cache key", async () => {
  const {
    workers: [first, second],
    planner,
    spend,
  } = await buildOver("openai-responses", responses);
  expect(first.body.prompt_cache_key).toMatch(/^gsd-\w+-worker$/);
  expect([second.body.prompt_cache_key, second.body.tools, second.body.input[0]]).toEqual([
    first.body.prompt_cache_key,
    first.body.tools,
    first.body.input[0],
  ]);
  expect([planner.body.prompt_cache_key.endsWith("-planner"), first.headers.authorization, spend.cacheRead]).toEqual([
    true,
    `Bearer ${KEY}`,
    360,
  ]);
});

test("OpenAI Chat: the prefix is the same in every worker's session", async () => {
  const {
    workers: [first, second],
  } = await buildOver("openai-completions", streamReply);
  expect([second.body.tools, second.body.messages[0], first.headers.authorization]).toEqual([
    first.body.tools,
    first.body.messages[0],
    `Bearer ${KEY}`,
  ]);
});
