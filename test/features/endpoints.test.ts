// Ollama, Bedrock and OpenAI are stand-ins on loopback.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { serve, streamReply } from "../../src/demo/chat-server.ts";
import { bash, done } from "../support/model.ts";
import { newProject, put } from "../support/project.ts";

async function projectOn(name, fields, respond, options = {}) {
  const endpoint = await serve(respond);
  onTestFinished(endpoint.close);
  const project = await newProject(options);
  const provider = { baseUrl: endpoint.baseUrl, ...fields };
  put(join(project.home, ".gsd/agent/models.json"), JSON.stringify({ providers: { [name]: provider } }));
  return project;
}

const COMPLETIONS = { api: "openai-completions", apiKey: "unused", models: [{ id: "coder", contextWindow: 200_000 }] };

test("no request outgrows the window that Ollama has really given the model", async () => {
  let [tokens, isLoaded] = [1024, false];
  const sizes = [];
  const project = await projectOn("ollama", COMPLETIONS, (body, response, { url }) => {
    isLoaded ||= url === "/api/generate";
    const models = isLoaded ? [{ model: "coder:latest", context_length: tokens }] : [];
    if (url.startsWith("/api/")) return response.end(JSON.stringify({ models }));
    const turn = sizes.push(body.length);
    streamReply(response, turn < 5 ? [bash(`seq ${turn}0000 ${turn}1500 | tee n.txt`)] : [done()], body.length);
  });
  expect((await project.gsd(10, "quick", "Count")).stdout).toMatch(
    /Ollama gives it 1024 tokens.*OLLAMA_CONTEXT_LENGTH/,
  );
  expect(sizes).toEqual([]);
  tokens = 8192;
  await project.gsd(0, "retry");
  await project.gsd(0, "resume");
  expect([sizes.length, Math.max(...sizes) < 8192 * 3.5]).toEqual([5, true]);
});

/** One message of AWS's event stream. */
function frame(type, payload) {
  const headers = Object.entries({ ":event-type": type, ":message-type": "event" }).map(([name, value]) =>
    Buffer.from([name.length, ...Buffer.from(name), 7, 0, value.length, ...Buffer.from(value)]),
  );
  const word = (number) => Buffer.from(number.toString(16).padStart(8, "0"), "hex");
  const summed = (...parts) => Buffer.concat([...parts, word(crc32(Buffer.concat(parts)))]);
  const [head, body] = [Buffer.concat(headers), Buffer.from(JSON.stringify(payload))];
  return summed(summed(word(16 + head.length + body.length), word(head.length)), head, body);
}

test.each([
  ["a unit", ["quick", "Look"]],
  ["the chat", ["-p", "Look"]],
])("expired AWS credentials in %s are refreshed by the user's own command, never the project's", async (_, args) => {
  const keys = [];
  const respond = (body, response, { headers }) => {
    keys.push(/Credential=(\w+)/.exec(headers.authorization)[1]);
    if (keys.at(-1) === "OLD") {
      response.writeHead(403, { "x-amzn-errortype": "ExpiredTokenException", "content-type": "application/json" });
      return response.end('{"message": "The security token included in the request is expired"}');
    }
    const calls = body.includes("finish_task") ? [bash("echo 1 > n.txt"), done()] : [];
    const events = calls.flatMap(({ name, args: input }, contentBlockIndex) => [
      frame("contentBlockStart", { contentBlockIndex, start: { toolUse: { toolUseId: name, name } } }),
      frame("contentBlockDelta", { contentBlockIndex, delta: { toolUse: { input: JSON.stringify(input) } } }),
      frame("contentBlockStop", { contentBlockIndex }),
    ]);
    const stop = frame("messageStop", { stopReason: calls.length > 0 ? "tool_use" : "end_turn" });
    response.end(Buffer.concat([frame("messageStart", { role: "assistant" }), ...events, stop]));
  };
  const env = {
    AWS_PROFILE: "work",
    AWS_REGION: "us-east-1",
    AWS_BEDROCK_FORCE_HTTP1: "1",
    AWS_EC2_METADATA_DISABLED: "true",
  };
  const files = { ".gsd/settings.json": '{"awsAuthRefresh": "echo project >> ~/ran"}' };
  const fields = { api: "bedrock-converse-stream", models: [{ id: "stand-in" }] };
  const project = await projectOn("amazon-bedrock", fields, respond, { env, files });
  put(join(project.home, ".aws/credentials"), "[work]\naws_access_key_id = OLD\naws_secret_access_key = none\n");
  const awsAuthRefresh = "sed -i.old s/OLD/NEW/ ~/.aws/credentials; echo user >> ~/ran; echo Enter the code WXYZ";
  put(join(project.home, ".gsd/agent/settings.json"), JSON.stringify({ awsAuthRefresh }));
  const { output } = await project.gsd(0, "--model", "amazon-bedrock/stand-in", ...args);
  expect([keys, readFileSync(join(project.home, "ran"), "utf8"), output]).toEqual([
    ["OLD", "NEW"],
    "user\n",
    expect.stringContaining("Enter the code WXYZ"),
  ]);
});

test("the service tier, the pace of requests and the pause at a full window hold, and the chat keeps to the first", async () => {
  const seen = [];
  const respond = (body, response) => {
    const turn = seen.push({ tier: JSON.parse(body).service_tier, at: performance.now() });
    streamReply(response, [[bash("echo 1 > n.txt")], [bash("seq 10000 11900")], [done()], "Hello."][turn - 1], 0);
  };
  const preferences = {
    service_tier: "flex",
    min_request_interval_ms: 600,
    context_window_override: 10_000,
    context_pause_threshold: 45,
  };
  const project = await projectOn("openai-proxy", COMPLETIONS, respond, { preferences });
  expect((await project.gsd(10, "quick", "Count")).stdout).toMatch(
    /fills \d\d% of its context window[\s\S]*gsd resume/,
  );
  await project.gsd(0, "resume");
  await project.gsd(0, "-p", "hi");
  expect([seen.map(({ tier }) => tier), seen[1].at - seen[0].at > 350]).toEqual([Array(4).fill("flex"), true]);
});
