import { setPreference } from "../../config/edit.ts";
import { loadPreferences } from "../../config/preferences.ts";
import { TOOL_KEYS, toolKey } from "../../config/tool-keys.ts";
import { UserError } from "../../core/stops.ts";
import { printable, table } from "../../core/text.ts";
import { findProject, requireProject } from "../../git/project.ts";
import type { Channel, Service } from "../../remote/channel.ts";
import { claimsOf, connect, openChannel, TRUST_FACT } from "../../remote/connection.ts";
import * as desktop from "../../remote/desktop.ts";
import { Store } from "../../store/store.ts";
import type { Context } from "../command.ts";
import { saying } from "../shown.ts";

const GREETING = "gsd is connected. Questions and notifications will appear here.";

type RemoteArgs = { action?: Service | "status" | "test" | "trust" | "disconnect"; chat?: string; users?: string };

async function chooseChat(service: Service, { dialog, signal }: Context): Promise<string> {
  const places = await openChannel(service, undefined, signal).places();
  const options = places.map(({ id, name }) => ({ label: id, description: printable(name) }));
  const choice = options.length > 0 && (await dialog({ title: "Which chat?", options, isOpen: true }));
  if (choice) return choice.trim();
  const known = table(options.map(({ label, description }) => [`  ${label}`, description]));
  const hint = service === "telegram" ? "Send the bot a message" : "Add the bot to a channel";
  throw new UserError(
    known ? `Name the chat: gsd remote ${service} --chat=<id>\n${known}` : `${hint}, and run this again.`,
  );
}

/** Does all that a question needs: posts, reacts and reads. */
async function tryOut(channel: Channel, id: string): Promise<string> {
  const message = await channel.send(GREETING);
  await channel.offer?.(message, 1);
  await channel.poll([message], [message]);
  const obstacle = await channel.obstacle?.(message);
  return `${await channel.identify()} has posted to ${id}${obstacle ? `. ${obstacle}` : ", and can read there."}`;
}

/** Nothing is written until the chat has been tried. */
async function setUp(service: Service, { chat, users }: RemoteArgs, context: Context): Promise<string> {
  const name = `${service}_bot` as const;
  const allowed = users?.split(/[\s,]+/).filter(Boolean);
  const stranger = allowed?.find((user) => !(service === "slack" ? /^[UW][A-Z0-9]+$/ : /^\d+$/).test(user));
  if (stranger) throw new UserError(`"${stranger}" is not a user's id. Names can change hands, so --users takes ids.`);
  const token = toolKey(name)
    ? ""
    : await context.dialog({ title: `The bot's token (${TOOL_KEYS[name].signUp})`, secret: name });
  if (token) await (await (await import("../../agent/accounts.ts")).Accounts.open()).storeKey(name, token.trim());
  const id = chat ?? (await chooseChat(service, context));
  const outcome = await tryOut(openChannel(service, id, context.signal), id);
  const isSame = loadPreferences(undefined).values["remote_questions.channel"] === service;
  if (allowed || !isSame) setPreference("global", "remote_questions.allowed_users", allowed);
  setPreference("global", "remote_questions.channel_id", id);
  return `${outcome} Saved in ${setPreference("global", "remote_questions.channel", service)}.`;
}

export const remote = saying(async (args: RemoteArgs, context) => {
  const { action = "status" } = args;
  if (action === "slack" || action === "discord" || action === "telegram") return setUp(action, args, context);
  if (action === "trust") {
    const { root, stateDir } = requireProject(context.cwd);
    const claims = claimsOf(loadPreferences(root));
    new Store(stateDir, true).setFact(TRUST_FACT, claims);
    return claims ? `Accepted ${claims}.` : "This project names no chat of its own.";
  }
  const project = findProject(context.cwd);
  if (action === "disconnect") {
    for (const key of ["channel", "channel_id"]) setPreference("global", `remote_questions.${key}`, undefined);
    if (project) new Store(project.stateDir).forgetFacts(TRUST_FACT);
    return "The chat is off. `gsd keys remove` deletes its token.";
  }
  const connection = connect(project?.root ?? context.cwd, project && new Store(project.stateDir), context.signal);
  const none = "No chat is set up. Run `gsd remote slack`, `gsd remote discord` or `gsd remote telegram`.";
  if (!connection && action === "test") throw new UserError(none);
  if (!connection) return none;
  const { service, id, users, channel, waitMs } = connection;
  if (action === "test") return tryOut(channel, id);
  return table([
    ["Chat", `${service} ${id}`],
    ["Obeys", users.join(", ") || "everybody there; narrow that with --users"],
    ["Waits", `${waitMs / 60_000} min for an answer`],
  ]);
});

const CMUX_PARTS = ["notifications", "sidebar", "splits", "browser", "vault", "resume"] as const;

export const cmux = saying(async ({ part = "status", value }: { part?: string; value?: string }, { cwd }) => {
  const key = CMUX_PARTS.find((known) => known === part);
  if (key && !value) throw new UserError(`Say on or off: gsd cmux ${key} on`);
  if (part !== "status") setPreference("global", `cmux.${key ?? "enabled"}`, (key ? value : part) === "on");
  const { values } = loadPreferences(findProject(cwd)?.root);
  const reach = async (): Promise<string> =>
    (await desktop.cmux("ping")) === undefined ? "does not answer" : "answers";
  return table([
    ["cmux", desktop.isInCmux() ? await reach() : "this terminal is not inside it"],
    ...(["enabled", ...CMUX_PARTS] as const).map((name) => [name, values[`cmux.${name}`] ? "on" : "off"]),
  ]);
});
