import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Models } from "../../src/agent/models.ts";
import { routesOf, spikeOf } from "../../src/agent/routing/router.ts";
import { loadPreferences } from "../../src/config/preferences.ts";
import { charged } from "../../src/core/budget.ts";
import { newMilestone, newTask } from "../../src/core/model.ts";
import { unitOfHook } from "../../src/engine/hooks/session.ts";
import { Store } from "../../src/store/store.ts";
import { frontMatter, put, temporaryFolder } from "../support/project.ts";

const priced = (prices) =>
  Object.entries(prices).map(([id, price]) => ({
    id,
    cost: { input: price, output: price, cacheRead: 0, cacheWrite: 0 },
  }));
const provider = (prices, apiKey = "unused") => ({
  baseUrl: "http://127.0.0.1:9/v1",
  api: "openai-completions",
  apiKey,
  models: priced(prices),
});
const PROVIDERS = {
  home: provider({ "claude-sonnet-5": 3, "claude-haiku-4-5": 1, "claude-haiku-5": 1, "claude-opus-5": 9, mine: 2 }),
  away: provider({ "gpt-6-luna": 0.1, "gpt-6-sol": 2 }),
  locked: provider({ secret: 1 }, "$NO_SUCH_KEY"),
};
const [LIGHT, STANDARD, HEAVY] = ["home/claude-haiku-5", "home/claude-sonnet-5", "home/claude-opus-5"];
const TASKS = {
  small: { files: ["a.ts"] },
  usual: { files: ["a.ts", "b.ts", "c.ts"] },
  hard: { files: ["a.ts", "b.ts", "c.ts"], do: "Migrate the sessions." },
};

/** No request is made: the logins are made up, and only the choice of model is looked at. */
async function open(values, { overrides = {}, logins = [] } = {}) {
  const home = temporaryFolder();
  onTestFinished(vi.unstubAllEnvs);
  for (const name of Object.keys(process.env)) if (/^(AWS|GOOGLE|GCLOUD|GSD)_/.test(name)) vi.stubEnv(name, undefined);
  vi.stubEnv("HOME", home);
  const write = (path, data) => put(join(home, ".gsd/agent", path), JSON.stringify(data));
  write("models.json", { providers: PROVIDERS });
  write("settings.json", { defaultProvider: "home", defaultModel: "claude-sonnet-5" });
  write("auth.json", Object.fromEntries(logins.map((name) => [name, { type: "api_key", key: "unused" }])));
  put(join(home, ".gsd/PREFERENCES.md"), frontMatter(values));
  const preferences = loadPreferences(undefined).values;
  const models = await Models.load(preferences, overrides);
  const store = new Store(home);
  const services = { store, preferences };
  const tasks = Object.entries(TASKS).flatMap(([size, fields]) =>
    [1, 2, 3, 4, 5].map((at) => newTask({ id: `S01/${size}${at}`, title: "Do", do: "Do.", check: "", ...fields })),
  );
  store.milestones.add(newMilestone({ id: "M001", title: "", source: "", target: "", tasks }), { event: "added" });
  /** Runs one attempt at a task, and gives the model that it started on. */
  const attempt = (task, outcome = "accepted", cost = 0) => {
    const unit = { type: "execute-task", id: `M001/S01/${task}` };
    const started = store.attempts.resume(unit, "");
    const spike = spikeOf(services, started);
    const [{ name }] = routesOf(
      { models, services },
      { attempt: started, stage: "execution", isRetry: store.attempts.under(unit.id).length > 1 },
    );
    store.attempts.record(started, name, charged({ input: 0, output: 0, cacheRead: 0, cacheWrite: 0, cost }), "");
    store.attempts.close(unit, outcome, spike ?? "It broke.");
    return spike ?? name;
  };
  const seat = (stage) => models.routesFor(stage).map(({ name, thinking }) => `${name} ${thinking}`);
  return { models, store, attempt, seat, sizes: () => ["small1", "usual1", "hard1"].map((task) => attempt(task)) };
}

const ON = { dynamic_routing: { enabled: true } };

test.each([
  ["unasked, every task has the default model", {}, [STANDARD, STANDARD, STANDARD]],
  ["a small task gets the newest light model, and none starts on a dearer one", ON, [LIGHT, STANDARD, STANDARD]],
  [
    "a named heavy model starts hard tasks",
    { dynamic_routing: { tier_models: { heavy: HEAVY } } },
    [LIGHT, STANDARD, HEAVY],
  ],
  [
    "models.execution beats the token profile",
    { token_profile: "budget", models: { execution: "mine" } },
    Array(3).fill("home/mine"),
  ],
  [
    "models.execution_simple does the small tasks",
    { models: { execution_simple: "mine" } },
    ["home/mine", STANDARD, STANDARD],
  ],
  ["burn-max ends routing", { ...ON, token_profile: "burn-max" }, [STANDARD, STANDARD, STANDARD]],
  ["a subscription saves nothing by it", { ...ON, flat_rate_providers: ["Home"] }, [STANDARD, STANDARD, STANDARD]],
  [
    "another provider only when allowed",
    { dynamic_routing: { enabled: true, cross_provider: true } },
    ["away/gpt-6-luna", "away/gpt-6-sol", STANDARD],
  ],
  [
    "scores beat price",
    {
      dynamic_routing: { enabled: true, cross_provider: true },
      modelOverrides: { "claude-haiku-5": { capabilities: { coding: 90 } } },
    },
    [LIGHT, "away/gpt-6-sol", STANDARD],
  ],
  [
    "never a disabled provider",
    { dynamic_routing: { enabled: true, cross_provider: true }, disabled_model_providers: ["home"] },
    ["away/gpt-6-luna", "away/gpt-6-sol", "away/gpt-6-sol"],
  ],
])("routing: %s", async (_, values, expected) => {
  expect((await open(values)).sizes()).toEqual(expected);
});

test.each([
  [true, [LIGHT, STANDARD]],
  [false, [STANDARD, HEAVY]],
])("with dynamic_routing.hooks %s, a hook's attempts run on %s", async (hooks, expected) => {
  const { models, store } = await open({ dynamic_routing: { enabled: true, hooks } });
  const runner = { models, services: { store, preferences: loadPreferences(undefined).values } };
  const unit = unitOfHook({ name: "Review" }, { id: "M001/S01/usual1" });
  const used = [false, true].map((isRetry) => {
    const [{ name }] = routesOf(runner, { attempt: store.attempts.resume(unit, ""), stage: "execution", isRetry });
    store.attempts.close(unit, "failed", "It broke.");
    return name;
  });
  expect(used).toEqual(expected);
});

test("each failure goes up a tier, and a tier that keeps failing is skipped until the history is reset", async () => {
  const { attempt, store } = await open(ON);
  expect([1, 2, 3].map(() => attempt("small1", "failed"))).toEqual([LIGHT, STANDARD, HEAVY]);
  expect([attempt("small2"), attempt("small3"), attempt("small4")]).toEqual([LIGHT, LIGHT, STANDARD]);
  store.routings.reset();
  expect(attempt("small5")).toBe(LIGHT);
  const flat = await open({ dynamic_routing: { enabled: true, escalate_on_failure: false } });
  expect([1, 2].map(() => flat.attempt("small1", "failed"))).toEqual([LIGHT, LIGHT]);
});

test("two ratings move a kind of task down or up", async () => {
  const { attempt, store } = await open(ON);
  const rated = (task, rating) => [attempt(task), store.routings.rate(rating)][0];
  expect([rated("usual1", "over"), rated("usual2", "over"), rated("usual3", "ok")]).toEqual([
    STANDARD,
    STANDARD,
    LIGHT,
  ]);
  expect([rated("small1", "under"), rated("small2", "under"), rated("small3", "ok")]).toEqual([LIGHT, LIGHT, STANDARD]);
});

test("as the budget runs out, tasks start lower and failures stop leading to the heavy tier", async () => {
  const { attempt } = await open({ budget_ceiling: 100, dynamic_routing: { tier_models: { heavy: HEAVY } } });
  expect([
    attempt("hard1", "accepted", 50),
    attempt("hard2", "accepted", 25),
    attempt("usual1", "accepted", 15),
    attempt("hard3", "failed"),
    attempt("hard3"),
  ]).toEqual([HEAVY, STANDARD, LIGHT, STANDARD, STANDARD]);
});

test("a unit that has cost far more than the others is retried only when the user asks", async () => {
  const { attempt } = await open({ unit_cost_spike_multiplier: 3 });
  for (const task of ["small1", "small2", "small3"]) attempt(task, "accepted", 1);
  const ends = [
    attempt("hard1", "failed", 4),
    attempt("hard1", "failed"),
    attempt("hard1", "failed"),
    attempt("hard1"),
  ];
  const refused = expect.stringMatching(/cost \$4\.00, and the average is \$1\.00.*\nIt broke\.$/);
  expect(ends).toEqual([STANDARD, refused, refused, STANDARD]);
});

test("--model beats models.*, which beats the profile, which beats token_profile", async () => {
  const values = {
    token_profile: "quality",
    profile: "own",
    profiles: {
      own: { execution: "away/gpt-6-luna", uat: { model: "mine", thinking: "low" }, research: "locked/secret" },
    },
    models: { execution: { model: "away/gpt-6-sol", thinking: "high", fallbacks: ["locked/secret", "mine"] } },
    thinking: { execution: "minimal", uat: "xhigh" },
  };
  const { seat, models } = await open(values);
  expect(["execution", "uat", "planning", "research"].map(seat)).toEqual([
    ["away/gpt-6-sol high", "home/mine minimal"],
    ["home/mine xhigh"],
    [`${HEAVY} medium`, `${STANDARD} medium`],
    [`${STANDARD} medium`],
  ]);
  expect(models.warnings.join("\n")).toMatch(/own lacks locked\/secret[\s\S]*no key or login for locked\/secret/);
  const forced = await open(values, { overrides: { model: LIGHT, thinking: "off" } });
  expect([forced.seat("planning"), forced.sizes()]).toEqual([[`${LIGHT} off`], [LIGHT, LIGHT, LIGHT]]);
});

test.each([
  [["anthropic", "openai", "kimi-coding"], /^anthropic\/claude-opus/, /^openai\/gpt-[\d.]+-sol /],
  [["anthropic", "kimi-coding"], /^anthropic\/claude-opus/, /^anthropic\/claude-sonnet/],
  [["openai"], /^openai\/gpt-[\d.]+-astra /, /^openai\//],
  [["google"], /^google\/gemini/, /^google\/gemini-[\d.]+-flash /],
  [["kimi-coding"], /^home\//, /^home\//],
])("with the logins %j, the profile `auto` finds its models in Pi's catalog", async (logins, planner, worker) => {
  const { seat } = await open({ profile: "auto" }, { logins });
  expect([seat("planning")[0], seat("execution")[0]]).toEqual(
    [planner, worker].map((one) => expect.stringMatching(one)),
  );
});

test.each([
  [{ profile: "balancd" }, /no profile "balancd". There are: balanced, /],
  [{ models: { planning: "locked/secret" } }, /no key or login for locked\/secret/],
  [{ models: { planning: "mine" }, disabled_model_providers: ["home"] }, /disabled_model_providers/],
  [{ dynamic_routing: { tier_models: { light: "home/nope" } } }, /no model "home\/nope"/],
])("%j is refused before any spending", async (values, message) => {
  await expect(open(values)).rejects.toThrow(message);
});
