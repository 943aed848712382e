/** One language server, in a sandbox of its own. The files on disk are the truth, and it is told of them before each request. */
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath, pathToFileURL } from "node:url";
import {
  type ClientCapabilities,
  createProtocolConnection,
  type Diagnostic,
  type InitializeParams,
  type InitializeResult,
  type ProtocolConnection,
  type PublishDiagnosticsParams,
  type ServerCapabilities,
} from "vscode-languageserver-protocol/node";
import type { Host } from "../../agent/toolbox.ts";
import { within } from "../../checks/waiting.ts";
import { readText } from "../../config/paths.ts";
import { prompt } from "./prompts.ts";
import { type LanguageServer, languageOf } from "./servers.ts";

const REQUEST_SECONDS = 60;
const PUBLISH_MS = 10_000;
/** Servers that push diagnostics may send them in several rounds. */
const QUIET_MS = 400;
const OPEN_FILES = 50;
const TSSERVER = "typescript.tsserverRequest";

const CAPABILITIES: ClientCapabilities = {
  textDocument: {
    publishDiagnostics: { versionSupport: true },
    diagnostic: {},
    hover: { contentFormat: ["markdown", "plaintext"] },
    documentSymbol: { hierarchicalDocumentSymbolSupport: true },
    rename: {},
  },
};

type TsPlace = { line: number; offset: number };
type TsDiagnostic = { start: TsPlace; end: TsPlace; text: string; code: number; category: string };

export const uriOf = (path: string): string => pathToFileURL(path).href;

const greeting = (cwd: string): InitializeParams => ({
  // Inside the sandbox our process has no id.
  processId: null,
  rootUri: uriOf(cwd),
  workspaceFolders: [{ uri: uriOf(cwd), name: basename(cwd) }],
  capabilities: CAPABILITIES,
  // TypeScript's second server would answer early, from one file alone.
  initializationOptions: { tsserver: { useSyntaxServer: "never" }, disableAutomaticTypingAcquisition: true },
});

export class Client {
  hasEnded = false;
  private readonly server: LanguageServer;
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly connection: ProtocolConnection;
  private readonly documents = new Map<string, { text: string; version: number }>();
  private readonly published = new Map<string, { at: number; diagnostics: Diagnostic[] }>();
  private readonly ended: Promise<never>;
  private capabilities: ServerCapabilities = {};
  private versions = 0;

  private constructor(server: LanguageServer, child: ChildProcessWithoutNullStreams) {
    this.server = server;
    this.child = child;
    this.connection = createProtocolConnection(child.stdout, child.stdin);
    let output = "";
    child.stderr.on("data", (chunk) => {
      output = (output + chunk).slice(-1000);
    });
    this.ended = new Promise((done) => child.once("close", done).once("error", done)).then(() => {
      this.hasEnded = true;
      throw new Error(prompt("ended", { program: basename(server.command[0] ?? ""), output }));
    });
    this.ended.catch(() => this.connection.dispose());
    this.connection.onNotification(
      "textDocument/publishDiagnostics",
      ({ uri, version, diagnostics }: PublishDiagnosticsParams) => {
        const path = uri.startsWith("file:") ? fileURLToPath(uri) : uri;
        const isCurrent = !version || version === this.documents.get(path)?.version;
        if (isCurrent) this.published.set(path, { at: performance.now(), diagnostics });
      },
    );
    this.connection.onRequest("workspace/configuration", ({ items }: { items: unknown[] }) => items.map(() => null));
    for (const method of ["client/registerCapability", "window/workDoneProgress/create"]) {
      this.connection.onRequest(method, () => null);
    }
    this.connection.listen();
  }

  static async start(server: LanguageServer, { commands, cwd }: Host, signal: AbortSignal): Promise<Client> {
    const { command, args, env } = await commands.program(cwd, server.command);
    const client = new Client(server, spawn(command, args, { cwd, env, detached: true }));
    try {
      client.capabilities = (await client.request<InitializeResult>("initialize", greeting(cwd), signal)).capabilities;
      await client.connection.sendNotification("initialized", {});
      return client;
    } catch (error) {
      await client.close();
      throw error;
    }
  }

  async request<T>(method: string, params: object, signal: AbortSignal): Promise<T> {
    const answer = this.connection.sendRequest<T>(method, params).then((value) => ({ value }));
    const reply = await within(REQUEST_SECONDS * 1000, signal, Promise.race([this.ended, answer]));
    if (!reply) throw new Error(prompt("slow", { seconds: REQUEST_SECONDS }));
    return reply.value;
  }

  /** Opens these files, and brings all that are open up to date. */
  async sync(paths: string[]): Promise<void> {
    const others = [...this.documents.keys()].filter((path) => !paths.includes(path));
    const surplus = new Set(others.slice(0, -OPEN_FILES));
    for (const path of [...others, ...paths]) {
      const [known, text] = [this.documents.get(path), surplus.has(path) ? undefined : readText(path)];
      if (known?.text === text) continue;
      const textDocument = { uri: uriOf(path), version: ++this.versions };
      const tell = (event: string, params: object): Promise<void> =>
        this.connection.sendNotification(`textDocument/${event}`, params);
      this.published.delete(path);
      if (text === undefined) {
        this.documents.delete(path);
        await tell("didClose", { textDocument });
        continue;
      }
      this.documents.set(path, { text, version: textDocument.version });
      if (known) await tell("didChange", { textDocument, contentChanges: [{ text }] });
      else
        await tell("didOpen", { textDocument: { ...textDocument, languageId: languageOf(this.server, path), text } });
      if (known) await tell("didSave", { textDocument });
    }
  }

  /** Undefined when the server has not said. */
  async diagnostics(path: string, signal: AbortSignal): Promise<Diagnostic[] | undefined> {
    const { diagnosticProvider, executeCommandProvider } = this.capabilities;
    if (executeCommandProvider?.commands.includes(TSSERVER)) return this.fromTsserver(path, signal);
    if (diagnosticProvider) {
      const params = { textDocument: { uri: uriOf(path) } };
      return (await this.request<{ items: Diagnostic[] }>("textDocument/diagnostic", params, signal)).items;
    }
    const started = performance.now();
    const quietSince = (): number => Math.max(started, this.published.get(path)?.at ?? Number.POSITIVE_INFINITY);
    while (performance.now() < Math.min(started + PUBLISH_MS, quietSince() + QUIET_MS)) {
      await Promise.race([this.ended, sleep(50, undefined, { signal })]);
    }
    return this.published.get(path)?.diagnostics;
  }

  /** That server pushes an empty list before the types are checked, which would pass for a clean file. */
  private async fromTsserver(path: string, signal: AbortSignal): Promise<Diagnostic[]> {
    const ask = (kind: string): Promise<{ body?: TsDiagnostic[] }> =>
      this.request(
        "workspace/executeCommand",
        { command: TSSERVER, arguments: [`${kind}DiagnosticsSync`, { file: uriOf(path) }] },
        signal,
      );
    const positionOf = ({ line, offset }: TsPlace) => ({ line: line - 1, character: offset - 1 });
    const found = [await ask("syntactic"), await ask("semantic")].flatMap(({ body = [] }) => body);
    return found.map(({ start, end, text, code, category }) => ({
      range: { start: positionOf(start), end: positionOf(end) },
      severity: category === "error" ? 1 : 2,
      message: text,
      code,
    }));
  }

  async close(): Promise<void> {
    if (!this.hasEnded && this.child.pid) process.kill(-this.child.pid, "SIGKILL");
    await within(QUIET_MS, undefined, this.ended).catch(() => undefined);
  }
}
