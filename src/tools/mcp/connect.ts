/** Pi's connection to a server, with a local server's process in the sandbox. */
import type { McpServerConfig } from "@earendil-works/pi-coding-agent";
import { StdioTransport, type StreamableHttpTransport } from "@earendil-works/pi-mcp";
import "../../agent/pi-setup.ts";
import type { PiRunner } from "../../agent/pi-runner.ts";
import type { Host } from "../../agent/toolbox.ts";
import { within } from "../../checks/waiting.ts";
import { UserError } from "../../core/stops.ts";
import { messageOf } from "../../core/text.ts";
import { isOffList } from "../../guard/addresses.ts";
import { isSecretName } from "../../guard/environment.ts";
import { refused } from "../untrusted.ts";
import { createDefaultTransport, McpOAuthCredentialStore, McpServerConnection, validateMcpServerConfig } from "./pi.ts";
import { prompt } from "./prompts.ts";
import { isRecord, isTrusted, type Server } from "./servers.ts";

const CONNECT_MS = 120_000;

export type Place = Pick<Host, "cwd" | "store" | "commands" | "secrets" | "preferences"> & {
  runner(): Promise<Pick<PiRunner, "models">>;
};

/** `${NAME}` and `${NAME:-default}`, as other agents read them in any field. */
const expanded = (text: unknown): unknown =>
  typeof text !== "string"
    ? text
    : text.replace(/\$\{(\w+)(?::-([^}]*))?\}/g, (_, name, fallback) => {
        const value = process.env[name] || fallback;
        if (value === undefined) throw new UserError(`the variable ${name} is not set`);
        return value;
      });

/** Pi reads variables and commands in `env` and `headers` itself, but knows no defaults. */
const withDefaults = (values: unknown): unknown => {
  const settle = (value: unknown): unknown =>
    typeof value === "string" && expanded(value) !== undefined
      ? value.replace(/\$\{(\w+):-([^}]*)\}/g, (_, name, fallback) => (process.env[name] ? `\${${name}}` : fallback))
      : value;
  return isRecord(values)
    ? Object.fromEntries(Object.entries(values).map(([name, value]) => [name, settle(value)]))
    : values;
};

/** The definition as Pi takes it. Throws what is wrong with it. */
export function configOf({ name, definition, needsTrust }: Server): McpServerConfig {
  const { command, args, url, cwd, env, headers, auth } = definition;
  if (needsTrust && auth) throw new UserError("auth is allowed only in your own mcp.json");
  const filled = {
    ...definition,
    command: expanded(command),
    url: expanded(url),
    cwd: expanded(cwd),
    args: Array.isArray(args) ? args.map(expanded) : args,
    env: withDefaults(env),
    headers: withDefaults(headers),
  };
  const config = validateMcpServerConfig(name, JSON.parse(JSON.stringify(filled)));
  if (typeof config === "string") throw new UserError(config);
  return config;
}

async function prepare(server: Server, place: Place): Promise<McpServerConnection> {
  const { cwd, commands, secrets, preferences, runner } = place;
  const entry = { name: server.name, config: configOf(server), source: server.file };
  const { config } = entry;
  if ("url" in config && isOffList(new URL(config.url), preferences)) throw refused("not-allowed", new URL(config.url));
  // Making a transport resolves the definition's variables, and opens nothing yet.
  const plain = createDefaultTransport(entry, cwd, undefined) as StdioTransport | StreamableHttpTransport;
  const local = plain instanceof StdioTransport ? plain.options : undefined;
  const given = plain instanceof StdioTransport ? plain.options.env : plain.options.headers;
  for (const [name, value] of Object.entries(given ?? {})) {
    const isSecret = isSecretName(name.replaceAll("-", "_")) || /^authorization$/i.test(name);
    if (isSecret) secrets.add(value.replace(/^(Bearer|Basic) /i, ""), `a key of the MCP server ${server.name}`);
  }
  const program = local && (await commands.program(cwd, [local.command, ...(local.args ?? [])], local.env, local.cwd));
  return new McpServerConnection({
    entry,
    cwd,
    createTransport: program
      ? () => new StdioTransport({ ...program, inheritEnv: false, stderr: "pipe" })
      : createDefaultTransport,
    credentials: new McpOAuthCredentialStore(),
    providerToken: async (provider) => (await (await runner()).models.runtime.getAuth(provider))?.auth.apiKey,
    onTools: () => undefined,
  });
}

/** Throws a message for the model and the user alike. */
export async function connect(server: Server, place: Place, signal: AbortSignal): Promise<McpServerConnection> {
  const { name, file } = server;
  if (!isTrusted(server, place.store)) throw new UserError(prompt("untrusted", { name, file }));
  let connection: McpServerConnection | undefined;
  try {
    connection = await prepare(server, place);
    if (!(await within(CONNECT_MS, signal, connection.getClient()))) throw new Error("it did not answer");
    return connection;
  } catch (error) {
    const needsLogin = connection?.state === "needs-auth" && connection.oauthUrl;
    const why = await place.secrets.redact(connection?.error ?? messageOf(error));
    await connection?.close();
    throw new UserError(needsLogin ? prompt("sign-in", { name }) : prompt("failed", { name, why }));
  }
}
