import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { accompanied } from "../../src/commands/companion/companion.ts";
import { testToolKey } from "../../src/config/tool-keys.ts";
import { Secrets } from "../../src/guard/secrets.ts";
import { openChannel } from "../../src/remote/connection.ts";
import { meaningOf, Relay } from "../../src/remote/relay.ts";
import { Store } from "../../src/store/store.ts";
import { CHATS, startChat, TOKEN } from "../support/chat.ts";
import { ask } from "../support/model.ts";
import { dummyToken, exits, gate, newProject, put, temporaryFolder, until } from "../support/project.ts";

async function relayTo(service) {
  const chat = await startChat(service);
  for (const [name, value] of Object.entries({ ...chat.env, GSD_HOME: temporaryFolder() })) vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
  const warnings = [];
  const open = (store = new Store(temporaryFolder(), true)) => {
    const channel = openChannel(service, CHATS[service], new AbortController().signal);
    const host = { name: "shop", store, secrets: new Secrets({}), detail() {}, command: (name) => `did ${name}` };
    const connection = { service, id: CHATS[service], channel, users: ["1", "2"], pollMs: 5000 };
    const put = (question, fields = {}) =>
      store.questions.ask({ kind: "decision", unitId: "W001", question, options: ["red", "blue"], ...fields });
    const answers = () => store.questions.answered("").map(({ answer }) => answer);
    return { store, put, answers, relay: new Relay(connection, { ...host, warn: (text) => warnings.push(text) }) };
  };
  return { chat, warnings, open, ...open() };
}

describe.each(["slack", "discord", "telegram"])("%s", (service) => {
  test("the first answer of an allowed user wins, also after a restart and behind many other messages", async () => {
    const { chat, relay, store, put, answers, open, warnings } = await relayTo(service);
    for (const question of ["Which colour?", "Which other?", "Which third?"]) put(question);
    await relay.round("all");
    const [first, second, third] = chat.messages;
    chat.press("9", first, 0);
    for (let count = 0; count < 250; count++) chat.write("9", "1", second);
    await relay.round("all");
    expect(answers()).toEqual([]);

    chat.press("1", first, 1);
    chat.write("2", "green, I think", second);
    chat.write("1", "2", second);
    store.questions.settle(store.questions.open()[2], "from a terminal");
    chat.press("1", third, 0);
    await open(store).relay.round("all");
    expect(answers()).toEqual(["blue", "green, I think", "from a terminal"]);
    expect(chat.messages.filter(({ user }) => user === "bot").map(chat.isClosed)).toEqual([true, true, true]);
    expect(warnings).toEqual([]);
  });

  test("text stays text, fits the service's limit and holds no secret", async () => {
    const { chat, relay, put, warnings } = await relayTo(service);
    const token = dummyToken();
    put(`<!channel> @everyone [a](b) ${token} ${"*😀".repeat(5000)}`);
    relay.tell(`${"😀".repeat(2100)} end`);
    await relay.round("none");
    const [{ text, body }, ...parts] = chat.messages;
    expect(warnings).toEqual([]);
    expect(text).toContain({ slack: "&lt;!channel&gt;", discord: "\\[a\\](b)", telegram: "<!channel>" }[service]);
    expect(body).toMatchObject(
      { slack: { mrkdwn: false }, discord: { allowed_mentions: { parse: [] } }, telegram: {} }[service],
    );
    expect([text.includes(token), text.includes("2. blue"), body.parse_mode]).toEqual([false, true, undefined]);
    expect(parts.map((part) => part.text).join("")).toContain(`${"😀".repeat(2100)} end`);
    expect(parts.every((part) => part.text.isWellFormed())).toBe(true);
  });

  test("a rate limit is waited out, an outage is told once and made up for, and a wrong token is refused", async () => {
    const { chat, relay, put, warnings } = await relayTo(service);
    put("Which colour?");
    chat.faults.push([503, { message: `down for ${TOKEN}` }], [502, {}]);
    await relay.round("none");
    await relay.round("none");
    expect([warnings.length, warnings.join().includes(TOKEN), chat.messages.length]).toEqual([1, false, 0]);
    const limits = {
      slack: [{}, { "retry-after": "1" }],
      discord: [{ retry_after: 1 }],
      telegram: [{ parameters: { retry_after: 1 } }],
    };
    chat.faults.push([429, ...limits[service]]);
    await relay.round("none");
    expect(chat.requests[3].at - chat.requests[2].at).toBeGreaterThan(900);
    expect(chat.messages).toHaveLength(1);
    const statuses = await Promise.all([TOKEN, "wrong"].map((key) => testToolKey(`${service}_bot`, key)));
    expect(statuses.map(({ status }) => status)).toEqual(["valid", "invalid"]);
  });

  test("`gsd remote` lists the chats, saves only one that works, and tests it", async () => {
    const chat = await startChat(service);
    const project = await newProject({ env: chat.env });
    chat.write("1", "hello");
    expect((await project.gsd(1, "remote", service)).output).toContain(CHATS[service]);
    await project.gsd(1, "remote", service, `--chat=${CHATS[service].replace("9", "8")}`);
    expect((await project.gsd(0, "remote")).stdout).toContain("No chat is set up");
    await project.gsd(0, "remote", service, "--chat", CHATS[service]);
    expect((await project.gsd(0, "remote", "test")).stdout).toContain("can read there");
  });
});

test.each(["slack", "discord"])(
  "%s: a deleted question is posted again, and a judgement needs a verdict",
  async (service) => {
    const { chat, relay, put, answers, warnings } = await relayTo(service);
    put("Does it look right?", { kind: "uat" });
    await relay.round("all");
    chat.messages.length = 0;
    await relay.round("all");
    const again = chat.said("Does it look right?");
    for (const text of ["hmm", "reject", "unacceptable"]) chat.write("1", text, again);
    await relay.round("all");
    expect(answers()).toEqual([]);
    chat.write("1", "Accept: lovely", again);
    await relay.round("all");
    expect([answers(), warnings]).toEqual([["accept: lovely"], []]);
  },
);

test("two projects share one Telegram bot, and neither obeys another chat or an old command", async () => {
  const { chat, relay, put, answers, open } = await relayTo("telegram");
  const other = open();
  put("Mine?");
  other.put("Yours?");
  for (const own of [relay, other.relay]) await own.round("all");
  chat.write("1", "/pause");
  chat.updates[0].message.date -= 3600;
  chat.write("1", "/resume", undefined, "55555");
  chat.write("1", "stranger", chat.said("Mine?"), "55555");
  chat.write("9", "/log");
  chat.write("1", "/status@gsdbot");
  chat.write("1", "1", chat.said("Yours?"));
  for (const own of [relay, relay, other.relay]) await own.round("all");
  expect([answers(), other.answers()]).toEqual([[], ["red"]]);
  expect(chat.messages.flatMap(({ text }) => /did \w+/.exec(text) ?? [])).toEqual(["did status", "did status"]);
});

test("where Slack refuses a bot its threads, reactions and replies that are also sent to the channel still answer", async () => {
  const { chat, relay, put, answers, warnings } = await relayTo("slack");
  chat.denied.push("/conversations.replies");
  for (const question of ["Which colour?", "Which other?"]) put(question);
  await relay.round("all");
  const [first, second] = chat.messages;
  for (const to of [first, second]) chat.write("1", "unseen", to);
  chat.press("1", first, 1);
  for (const _ of [1, 2]) await relay.round("all");
  expect(chat.messages.filter(({ text }) => text.includes("Also send to"))).toHaveLength(1);
  for (const [user, text] of [
    ["9", "stranger"],
    ["1", "green"],
    ["2", "late"],
  ])
    chat.add({ user, text, to: second.id, isBroadcast: true });
  await relay.round("all");
  expect([answers(), warnings, relay.isRefused]).toEqual([["blue", "green"], [], false]);
});

test("setting up says what the bot may not do", async () => {
  const [slack, discord] = [await startChat("slack"), await startChat("discord")];
  const project = await newProject({ env: { ...slack.env, ...discord.env } });
  const setUp = async (code, service) => (await project.gsd(code, "remote", service, "--chat", CHATS[service])).output;
  slack.denied = ["/reactions.get"];
  expect(await setUp(1, "slack")).toContain("missing_scope (the bot needs a:scope)");
  slack.denied = ["/conversations.replies", "/conversations.history"];
  expect(await setUp(0, "slack")).toContain("only reactions");
  discord.denied = ["content"];
  expect(await setUp(0, "discord")).toContain("Message Content intent");
});

test("a reply that Discord gives without its text is pointed out, and a pin is no reply", async () => {
  const { chat, relay, put, answers } = await relayTo("discord");
  chat.denied.push("content");
  put("Which colour?");
  await relay.round("all");
  chat.add({ user: "1", text: "", to: chat.messages[0].id, isPin: true });
  chat.write("1", "green", chat.messages[0]);
  await relay.round("all");
  expect([answers(), chat.messages.filter(({ text }) => text.includes("no text")).length]).toEqual([[], 1]);
  expect(chat.said("Message Content intent")).toBeDefined();
});

test("a refused notice holds up no other, and a failure of Slack's own is tried again", async () => {
  const { chat, relay } = await relayTo("slack");
  for (const text of ["refused", "delayed"]) relay.tell(text);
  chat.faults.push({ ok: false, error: "restricted_action" }, { ok: false, error: "internal_error" });
  const refusals = await Array.fromAsync([1, 2, 3], () => relay.round("none").then(() => relay.isRefused));
  expect([refusals, chat.messages.map(({ text }) => text)]).toEqual([[true, false, false], ["[shop] delayed"]]);
});

test("in Telegram a path is an answer, another bot's command is not obeyed, and a stray message gets help", async () => {
  const { chat, relay, put, answers } = await relayTo("telegram");
  put("Which route?");
  await relay.round("all");
  chat.write("1", "/pause@otherbot");
  chat.write("1", "chatter in a group");
  chat.write("1", "/api", chat.said("Which route?"));
  relay.tell(`${"a".repeat(4089)}\n\n${"b".repeat(4096)}`);
  await relay.round("all");
  expect([answers(), chat.said("did "), relay.isRefused]).toEqual([["/api"], undefined, false]);
  chat.write("55555", "2", undefined, "55555");
  const alone = openChannel("telegram", "55555", new AbortController().signal);
  expect(await alone.poll([], [])).toMatchObject([{ command: "help" }]);
});

test("a run that delivers nothing is announced only if it took a minute, and `on_complete` is on", async () => {
  const chat = await startChat("slack");
  const project = await newProject({ preferences: chatSettings("slack") });
  for (const [name, value] of Object.entries({ ...chat.env, HOME: project.home })) vi.stubEnv(name, value);
  for (const name of ["GSD_HOME", "DISPLAY", "WAYLAND_DISPLAY", "TERM_PROGRAM"]) vi.stubEnv(name, undefined);
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers().unstubAllEnvs());
  const context = { cwd: project.dir, signal: new AbortController().signal, hooks: {}, say: expect.unreachable };
  const runFor = (seconds) =>
    accompanied(context, async ({ hooks }) => {
      hooks.onOpen(new Store(join(project.dir, ".git/gsd"), true))();
      vi.setSystemTime(Date.now() + 1000 * seconds);
      return { exitCode: 0, message: `It took ${seconds} s.` };
    });
  await runFor(59);
  await runFor(60);
  project.write(".gsd/PREFERENCES.md", "---\nnotifications:\n  on_complete: false\n---\n");
  await runFor(61);
  expect(chat.messages.map(({ text }) => text)).toEqual(["[repo] Finished. It took 60 s."]);
});

test("numbers stand for options only where there are such options", () => {
  const meanings = (multiple) =>
    [" 2 ", "1, 2", "3", "0", "2 please", ""].map((text) => meaningOf({ options: ["a", "b"], multiple }, { text }));
  expect(meanings(false)).toEqual(["b", "1, 2", "3", "0", "2 please", ""]);
  expect(meanings(true)[1]).toBe("a, b");
});

const chatSettings = (channel) => ({
  remote_questions: { channel, channel_id: CHATS[channel], poll_interval_seconds: 2 },
});
const askOnce = ({ name, round }) =>
  name === "a" && round === 0 ? [ask("Which case?", ["lower", "upper"])] : undefined;

test("a run is asked, paused, resumed and finished from Telegram", async () => {
  const chat = await startChat("telegram");
  const project = await newProject({ env: chat.env, preferences: chatSettings("telegram"), script: askOnce });
  const run = project.start(["auto", "spec.md"]);
  await until(() => chat.said("Which case?"));
  for (const name of ["status", "progress", "budget", "log 2", "help"]) chat.write("1", `/${name}`);
  await until(() => chat.said("/progress: every"));
  for (const words of ["0 of 1 landed", "T01 Add a (waits", "No budget is set"])
    expect(chat.said(words), words).toBeDefined();
  chat.write("1", "/pause");
  await until(() => run.seen.output.includes("Paused from the chat"));
  chat.press("1", chat.said("Reply to this"), 1);
  chat.write("1", "/resume");
  exits(0, await run);
  expect(project.model.of("execute-task")[1].news).toContain("upper");
  expect(chat.said("M001 Scripts: Delivered")).toBeDefined();
  expect(chat.messages.filter(({ text }) => text.includes("Reply to this"))).toHaveLength(1);
});

test("an outage stops no run, and the desktop and cmux are told of budget, silence and delivery", async () => {
  const chat = await startChat("slack");
  chat.faults.push(...Array(100).fill([500, {}]));
  const bin = temporaryFolder();
  for (const name of ["notify-send", "cmux"])
    put(join(bin, name), `#!/bin/sh\necho "${name} $*" >> ${bin}/log\necho OK surface:4\n`);
  put(join(bin, "log"), "");
  const log = () => readFileSync(join(bin, "log"), "utf8");
  const hold = gate();
  const project = await newProject({
    env: { ...chat.env, PATH: `${bin}:${process.env.PATH}`, DISPLAY: ":made-up", CMUX_WORKSPACE_ID: "w" },
    preferences: { ...chatSettings("slack"), auto_supervisor: { global_idle_timeout_minutes: 0.02 } },
    cost: 10,
    script: ({ type }) => (type === "execute-task" ? hold.wait() : undefined),
  });
  await project.auto(10, "--budget", "0.0001");
  expect(log()).toMatch(/notify-send --app-name=gsd -- gsd: repo The budget of \S+ is used up/);
  expect(log()).toMatch(/of the budget of \S+ is spent/);
  await project.gsd(0, "cmux", "on");
  await project.gsd(0, "cmux", "splits", "on");
  const run = project.auto(0, "--budget", "100");
  await until(() => /cmux notify .* Nothing has happened/.test(log()));
  hold.open();
  expect((await run).output).toContain("Slack: HTTP 500. The run goes on");
  for (const words of [
    "send --surface surface:4",
    "set-progress 1 --label M001 1/1",
    "Scripts: Delivered",
    "clear-progress",
  ])
    expect(log()).toContain(words);
});

test("a chat that a project's own file names is used only once trusted, with every digit of its id", async () => {
  const chat = await startChat("discord");
  const files = {
    ".gsd/PREFERENCES.md": `---\nremote_questions:\n  channel: discord\n  channel_id: ${CHATS.discord}\n---\n`,
  };
  const project = await newProject({ env: chat.env, files, script: askOnce });
  expect((await project.auto(10)).output).toContain("gsd remote trust");
  expect(chat.requests).toEqual([]);
  await project.gsd(0, "prefs", "remote_questions.poll_interval_seconds", "2");
  project.sh("git commit -qam faster");
  await project.gsd(0, "remote", "trust");
  const run = project.gsd(0, "resume");
  await until(() => chat.said("Which case?"));
  chat.write("1", "lower", chat.said("Which case?"));
  await run;
});
