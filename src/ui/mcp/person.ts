/** Asks the person behind an MCP client. The client's model sees neither the question nor the answer. */
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import type { Server } from "@modelcontextprotocol/sdk/server/index.js";
import type { Dialog, Dialogs } from "../../core/dialog.ts";
import { answerIn, formOf, messageFor } from "../form.ts";

const PATIENCE_MS = 3_600_000;
const PAGE = `<!doctype html><title>gsd</title><form method="post"><label>The value <input type="password" name="value" autofocus></label> <button>Save</button></form>`;

/** A secret is typed into a page on this machine, so that it does not pass through the client either. */
async function askOnPage(server: Server, dialog: Dialog, signal: AbortSignal): Promise<string | undefined> {
  const elicitationId = randomUUID();
  const { promise, resolve } = Promise.withResolvers<string | undefined>();
  const page = createServer(async (request, response) => {
    if (request.url !== `/${elicitationId}`) return void response.writeHead(404).end();
    const value = new URLSearchParams(await text(request).catch(() => "")).get("value");
    response.writeHead(200, { "content-type": "text/html", "cache-control": "no-store" });
    response.end(value ? "gsd has it. You can close this page." : PAGE, () => value && resolve(value));
  });
  await once(page.listen(0, "127.0.0.1"), "listening");
  signal.addEventListener("abort", () => resolve(undefined));
  try {
    const url = `http://127.0.0.1:${(page.address() as AddressInfo).port}/${elicitationId}`;
    const asked = { mode: "url" as const, message: messageFor(dialog), url, elicitationId };
    if ((await server.elicitInput(asked, { signal, timeout: PATIENCE_MS })).action !== "accept") return undefined;
    return await promise.finally(server.createElicitationCompletionNotifier(elicitationId));
  } finally {
    page.close().closeAllConnections();
  }
}

export const personBehind =
  (server: Server): Dialogs =>
  (dialog, withdrawn) => {
    const signal = AbortSignal.any([withdrawn ?? [], AbortSignal.timeout(PATIENCE_MS)].flat());
    const asking =
      dialog.secret !== undefined && server.getClientCapabilities()?.elicitation?.url
        ? askOnPage(server, dialog, signal)
        : server.elicitInput(formOf(dialog), { signal, timeout: PATIENCE_MS }).then(answerIn);
    // A client that cannot ask is the same as nobody being there.
    return asking.catch(() => undefined);
  };
