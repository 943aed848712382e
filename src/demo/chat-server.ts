/** A model endpoint on loopback that speaks streamed OpenAI chat completions and answers from a script. */
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

export interface Call {
  name: string;
  args: unknown;
}

export interface ChatMessage {
  role: string;
  content?: string | { text?: string }[];
  tool_calls?: { function: { name: string } }[];
}

export interface Endpoint {
  baseUrl: string;
  close(): void;
}

export const textOf = ({ content }: ChatMessage): string =>
  typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("");

/** Token counts are a quarter of the characters. */
export function streamReply(response: ServerResponse, reply: string | Call[], requestChars: number): void {
  const toCall = ({ name, args }: Call, index: number): object => ({
    index,
    id: `call_${crypto.randomUUID().slice(0, 8)}`,
    type: "function",
    function: { name, arguments: JSON.stringify(args) },
  });
  const delta = typeof reply === "string" ? { content: reply } : { tool_calls: reply.map(toCall) };
  const usage = {
    prompt_tokens: Math.ceil(requestChars / 4),
    completion_tokens: Math.ceil(JSON.stringify(reply).length / 4),
  };
  const finish_reason = typeof reply === "string" ? "stop" : "tool_calls";
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }], usage })}\n\ndata: [DONE]\n\n`);
}

export async function serve(
  respond: (body: string, response: ServerResponse, request: IncomingMessage) => unknown,
): Promise<Endpoint> {
  const server = createServer((request, response) => {
    text(request).then(
      (body) => respond(body, response, request),
      () => response.destroy(),
    );
  });
  await new Promise<void>((listening) => server.listen(0, "127.0.0.1", listening));
  return {
    baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    close: () => server.close().closeAllConnections(),
  };
}
