import { ModelRuntime } from "@earendil-works/pi-coding-agent";
import { expect, test, vi } from "vitest";
import { Providers } from "../../src/agent/providers.ts";
import { Store } from "../../src/store/store.ts";
import { bash } from "../support/model.ts";
import { newProject, put, temporaryFolder } from "../support/project.ts";

const WITH_SPARE = { models: { execution: { model: "local/model", fallbacks: ["local/spare"] } } };
const outcomes = (project) =>
  project.gsd(0, "forensics", "--json").then(({ stdout }) => JSON.parse(stdout).anomalies.map(({ kind }) => kind));

test.each([
  ["a header", { status: 429, headers: { "retry-after": "2" } }],
  ["the text alone", { status: 400, message: "Usage limit reached. Try again in 2s." }],
])("a limit stated in %s is waited out, using no attempt and none of the task's time", async (_, refusal) => {
  const project = await newProject({ preferences: { auto_supervisor: { hard_timeout_minutes: 0.03 } } });
  project.model.script = () => (project.model.requests.length === 2 ? refusal : undefined);
  expect((await project.auto()).output).toMatch(/Waiting \ds for the provider, until \d{4}-/);
  const [, refused, again] = project.model.requests;
  expect([again.at - refused.at >= 1950, await outcomes(project)]).toEqual([true, ["provider"]]);
});

test("a wait of hours survives a restart, and can be stopped", async () => {
  const project = await newProject({ script: () => ({ status: 429, headers: { "retry-after": "7200" } }) });
  for (const _ of [1, 2]) await project.gsd(1, "auto", "spec.md", "--timeout", "3000");
  expect(project.model.requests.length).toBeLessThanOrEqual(1);
});

test.each([
  ["a limit", { status: 429, headers: { "retry-after": "3600" } }],
  ["a billing refusal", { status: 400, message: "Your credit balance is too low" }],
  ["an expired login", { status: 401, message: "Token expired" }],
])("after %s the fallback takes over, and later tasks leave the first model alone", async (_, refusal) => {
  const script = ({ name, model }) => (name && model === "model" ? refusal : undefined);
  const project = await newProject({
    names: ["a", "b"],
    chained: true,
    script,
    preferences: { models: { ...WITH_SPARE.models, validation: "local/spare" } },
  });
  const saved = project.sh("cat ~/.gsd/PREFERENCES.md");
  await project.auto();
  expect([project.model.of("execute-task").map(({ model }) => model), project.sh("cat ~/.gsd/PREFERENCES.md")]).toEqual(
    [["model", "spare", "spare"], saved],
  );
});

test("a provider that stays down ends the run with its cause, and costs no attempt", async () => {
  const project = await newProject({ script: () => ({ status: 503 }), preferences: { provider_retry_minutes: 0.02 } });
  expect((await project.auto(1)).stdout).toContain("cannot be reached");
  expect(await outcomes(project)).not.toContain("failed-attempts");
});

test.each([
  ["is cut off", (response) => setTimeout(() => response.destroy(), 50)],
  ["ends early", (response) => response.end()],
  ["goes silent", () => undefined],
])("when a stream %s inside a tool call, that call never runs and earlier ones are not repeated", async (_, finish) => {
  const partial = {
    choices: [
      {
        index: 0,
        delta: {
          tool_calls: [
            {
              index: 0,
              id: "x",
              type: "function",
              function: { name: "bash", arguments: '{"command": "echo half >> log.txt' },
            },
          ],
        },
      },
    ],
  };
  const project = await newProject({ preferences: { auto_supervisor: { idle_timeout_minutes: 0.03 } } });
  project.model.script = () => {
    if (project.model.requests.length === 2) return [bash("echo once >> log.txt")];
    if (project.model.requests.length !== 3) return;
    return (response) => {
      response.writeHead(200, { "content-type": "text/event-stream" }).write(`data: ${JSON.stringify(partial)}\n\n`);
      finish(response);
    };
  };
  await project.auto();
  expect([project.read("log.txt"), project.model.requests[3].body]).toEqual(["once\n", project.model.requests[2].body]);
});

test("a window smaller than advertised shrinks the context, is remembered, and never gets the same request again", async () => {
  const LIMIT = 40_000;
  const script = ({ name, turn, body }) => {
    if (body.length > LIMIT) return { status: 400, message: "This model's maximum context length is 10000 tokens" };
    if (name && turn < 6) return [bash(`seq ${turn}00000 ${turn}01500; touch ${name}.tmp`)];
  };
  const project = await newProject({ names: ["a", "b"], chained: true, script });
  await project.auto();
  expect(project.model.requests.filter(({ body }) => body.length > LIMIT).map(({ name }) => name)).toEqual(["a"]);
  expect(project.model.of("execute-task", "b").at(-1).body).toContain("Old output removed");
});

test("a window that was too small is forgotten on retry", async () => {
  const project = await newProject({ script: () => ({ status: 413 }) });
  expect((await project.auto(10)).stdout).toContain("cannot be made to fit");
  project.model.script = undefined;
  await project.gsd(0, "retry");
  await project.auto();
});

test("an expired login is refreshed once, and then its remedy is named", async () => {
  const folder = temporaryFolder();
  put(
    `${folder}/auth.json`,
    JSON.stringify({ mine: { type: "oauth", access: "old", refresh: "r", expires: Date.now() + 3_600_000 } }),
  );
  const runtime = await ModelRuntime.create({
    authPath: `${folder}/auth.json`,
    modelsPath: null,
    modelsStorePath: `${folder}/models`,
    allowModelNetwork: false,
  });
  const refreshToken = vi.fn(async (login) => ({ ...login, access: "new" }));
  const models = [
    {
      id: "model",
      name: "Model",
      input: ["text"],
      cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
      contextWindow: 1000,
      maxTokens: 100,
    },
  ];
  runtime.registerProvider("mine", {
    baseUrl: "http://127.0.0.1:1",
    api: "openai-completions",
    models,
    oauth: { name: "Mine", refreshToken, getApiKey: ({ access }) => access },
  });
  await runtime.getAvailable("mine");
  const route = { name: "mine/model", model: runtime.getModel("mine", "model") };
  const store = new Store(folder);
  const providers = new Providers(store, runtime, 1000);
  const choose = () => providers.choose([route], new AbortController().signal, () => false);
  await providers.faulted(route, { kind: "login" }, "expired");
  expect([await choose(), (await runtime.getAuth(route.model)).auth.apiKey, store.journalAfter(0)]).toEqual([
    route,
    "new",
    [],
  ]);
  await providers.faulted(route, { kind: "login" }, "expired");
  await expect(choose()).rejects.toThrow("/login");
  expect(refreshToken).toHaveBeenCalledTimes(1);
});

test("a model that rejects every request stops the run and costs no attempt", async () => {
  const project = await newProject({ script: () => ({ status: 400, message: "Unsupported parameter: max_tokens" }) });
  expect((await project.auto(1)).stdout).toMatch(/rejects these requests[\s\S]*max_tokens/);
  expect(await outcomes(project)).not.toContain("failed-attempts");
});
