/** `gsd --mode acp`: gsd as an editor's agent. */
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { statSync } from "node:fs";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk/unstable";
import { usageOf } from "../../commands/flags.ts";
import { COMMANDS } from "../../commands/table/all.ts";
import { Thread } from "./thread.ts";

const availableCommands = COMMANDS.filter(({ needsChat }) => !needsChat).map(({ name, summary, args }) => {
  const hint = Object.entries(args).flatMap(([own, argument]) => (argument.positional ? usageOf(own, argument) : []));
  return { name, description: summary, input: hint.length > 0 ? { hint: hint.join(" ") } : null };
});

export async function serveAcp(version: string, flags: string[]): Promise<void> {
  const threads = new Map<string, Thread>();
  let hasForms = false;
  const open = async (client: acp.AgentContext, sessionId: string, place: acp.NewSessionRequest): Promise<Thread> => {
    if (!statSync(place.cwd, { throwIfNoEntry: false })?.isDirectory())
      throw new acp.RequestError(-32602, `There is no folder ${place.cwd}.`);
    await threads.get(sessionId)?.close();
    const thread = new Thread({ client, hasForms, flags }, sessionId, place);
    threads.set(sessionId, thread);
    // An editor drops what comes before it knows the session.
    setTimeout(() => thread.show({ sessionUpdate: "available_commands_update", availableCommands }));
    return thread;
  };
  const connection = acp
    .agent({ name: "gsd" })
    .onRequest("initialize", ({ params }) => {
      hasForms = Boolean(params.clientCapabilities?.elicitation?.form);
      return {
        protocolVersion: acp.PROTOCOL_VERSION,
        agentInfo: { name: "gsd", version },
        agentCapabilities: {
          loadSession: true,
          promptCapabilities: { image: true, embeddedContext: true },
          mcpCapabilities: { http: true },
        },
      };
    })
    .onRequest("session/new", async ({ client, params }) => {
      const sessionId = randomUUID();
      await open(client, sessionId, params);
      return { sessionId };
    })
    .onRequest("session/load", async ({ client, params }) => (await open(client, params.sessionId, params)).replay())
    .onRequest("session/prompt", ({ params: { sessionId, prompt } }) => {
      const thread = threads.get(sessionId);
      if (!thread) throw new acp.RequestError(-32602, `There is no session ${sessionId}. Start or load one first.`);
      return thread.prompt(prompt);
    })
    .onNotification("session/cancel", ({ params }) => threads.get(params.sessionId)?.cancel())
    .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin) as never));
  await Promise.race([connection.closed, once(process, "SIGTERM"), once(process, "SIGINT")]);
  await Promise.all([...threads.values()].map((thread) => thread.close()));
}
