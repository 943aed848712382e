/** What particular providers need: Ollama's real window, OpenAI's service tier and fresh AWS credentials. */
import { type ExecException, exec } from "node:child_process";
import { homedir } from "node:os";
import { promisify } from "node:util";
import type { Api, Model } from "@earendil-works/pi-ai";
import { debug } from "../config/debug.ts";
import { messageOf } from "../core/text.ts";
import { userSettings } from "./pi-files.ts";

/** Loading a large model, or signing in through a browser, takes this long at most. */
const PATIENCE_MS = 180_000;

export const isOllama = ({ provider, baseUrl }: Model<Api>): boolean =>
  /ollama/i.test(provider) || URL.parse(baseUrl)?.port === "11434";

interface OllamaReply {
  models?: { model?: string; context_length?: number }[];
  parameters?: string;
  model_info?: Record<string, unknown>;
}

/**
 * The tokens that an Ollama server has room for. It cuts a longer prompt with no error, and its default is far below
 * what the model could take. Only a loaded model shows the true figure; a cloud model is never loaded and has its maximum.
 */
export async function ollamaWindow(
  model: Model<Api>,
  key: string | undefined,
  signal?: AbortSignal,
): Promise<number | undefined> {
  const ask = async (path: string, body?: object): Promise<OllamaReply> => {
    const response = await fetch(`${model.baseUrl.replace(/(\/v1)?\/*$/, "")}/api/${path}`, {
      ...(body && { method: "POST", body: JSON.stringify({ model: model.id, ...body }) }),
      headers: key ? { authorization: `Bearer ${key}` } : {},
      signal: AbortSignal.any([AbortSignal.timeout(PATIENCE_MS), ...(signal ? [signal] : [])]),
    });
    return response.ok ? ((await response.json()) as OllamaReply) : {};
  };
  try {
    // A request with no prompt loads the model.
    await ask("generate", { stream: false });
    const running = (await ask("ps")).models?.find((one) => [model.id, `${model.id}:latest`].includes(one.model ?? ""));
    if (running?.context_length) return running.context_length;
    const { parameters = "", model_info: info = {} } = await ask("show", {});
    const most = Object.entries(info).find(([name]) => name.endsWith(".context_length"))?.[1];
    return Number(/^num_ctx\s+(\d+)/m.exec(parameters)?.[1] ?? most) || undefined;
  } catch (error) {
    // The model's own request meets the same fault, and reports it.
    debug(`ollama ${messageOf(error)}`);
    return undefined;
  }
}

/** Other providers speak OpenAI's protocol too, and may refuse the field. */
export const tierFields = ({ provider }: Model<Api>, tier: string | undefined): { service_tier?: string } =>
  tier && /^openai\b/.test(provider) ? { service_tier: tier } : {};

export const isExpiredAwsLogin = ({ api }: Model<Api>, message: string): boolean =>
  api === "bedrock-converse-stream" &&
  /expired|security token.*invalid|SSO session|sso login|could not load credentials|could not resolve credentials/i.test(
    message,
  );

/**
 * Runs `awsAuthRefresh` from the user's own settings.json; a project's could name any command. False where none is
 * set. `say` gets what it prints, which may be a link and a code to sign in with.
 */
export async function refreshAws(say: (text: string) => void, signal?: AbortSignal): Promise<boolean> {
  const settings = userSettings().getGlobalSettings();
  const command = (settings as { awsAuthRefresh?: unknown }).awsAuthRefresh;
  if (typeof command !== "string" || !command.trim()) return false;
  say("The AWS credentials have expired. Running awsAuthRefresh.");
  const running = promisify(exec)(command, { cwd: homedir(), timeout: PATIENCE_MS, signal });
  running.child.stdin?.end();
  for (const stream of [running.child.stdout, running.child.stderr]) stream?.on("data", (text) => say(text.trim()));
  try {
    await running;
  } catch (error) {
    const { killed, code } = error as ExecException;
    say(`awsAuthRefresh failed (${killed ? "it took too long" : `exit code ${code}`}).`);
    return false;
  }
  // The AWS SDK reads ~/.aws/credentials once for the life of the process, unless it is told otherwise.
  await (await import("@smithy/core/config")).loadSharedConfigFiles({ ignoreCache: true });
  return true;
}
