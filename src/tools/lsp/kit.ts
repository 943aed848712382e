import { readFileSync, writeFileSync } from "node:fs";
import { relative } from "node:path";
import { fileURLToPath } from "node:url";
import Type, { type Static } from "typebox";
import type {
  Diagnostic,
  DocumentSymbol,
  Hover,
  Location,
  LocationLink,
  SymbolInformation,
  TextEdit,
  WorkspaceEdit,
} from "vscode-languageserver-protocol/node";
import { choiceOf, type Host, kitTool, type OpenKit } from "../../agent/toolbox.ts";
import { refusalOf } from "../../agent/tools.ts";
import { readText } from "../../config/paths.ts";
import { oneAtATime } from "../../core/serial.ts";
import { clip, listed, messageOf, oneLine, plural, unique } from "../../core/text.ts";
import { isWithin } from "../../guard/paths.ts";
import { permitted } from "../files.ts";
import { Client, uriOf } from "./client.ts";
import { applyEdits, positionOf } from "./edits.ts";
import { prompt } from "./prompts.ts";
import { type LanguageServer, languageOf, languageServers } from "./servers.ts";

const MOST_LINES = 100;
const LINES_AFTER_EDIT = 15;

const schema = Type.Object({
  action: choiceOf(["diagnostics", "symbols", "definition", "references", "hover", "rename"] as const),
  path: Type.String(),
  symbol: Type.Optional(Type.String()),
  line: Type.Optional(Type.Integer({ minimum: 1 })),
  newName: Type.Optional(Type.String()),
});
type Args = Static<typeof schema>;

function capped<T>(items: T[], lineOf: (item: T) => string, most = MOST_LINES): string {
  const rest = items.length > most ? [prompt("more", { count: items.length - most })] : [];
  return [...items.slice(0, most).map(lineOf), ...rest].join("\n");
}

const outline = (symbols: (DocumentSymbol | SymbolInformation)[], depth = 0): string[] =>
  symbols
    .map((symbol) => ({ symbol, line: ("location" in symbol ? symbol.location : symbol).range.start.line + 1 }))
    .sort((a, b) => a.line - b.line)
    .flatMap(({ symbol, line }) => [
      `${"  ".repeat(depth)}${symbol.name}:${line}`,
      ...("children" in symbol && depth < 1 ? outline(symbol.children ?? [], depth + 1) : []),
    ]);

class Languages {
  readonly servers: LanguageServer[];
  readonly clients = new Map<LanguageServer, Client>();
  private readonly host: Host;
  /** The chat reports edits side by side, and each server must be started only once. */
  private readonly inTurn = oneAtATime();

  constructor(host: Host) {
    this.host = host;
    this.servers = languageServers(host, host.cwd);
  }

  private shown(path: string): string {
    return isWithin(this.host.cwd, path) ? relative(this.host.cwd, path) : path;
  }

  private clientFor(path: string, signal: AbortSignal): Promise<Client | undefined> {
    const server = this.servers.find((each) => languageOf(each, path));
    return this.inTurn(async () => {
      if (!server) return undefined;
      const known = this.clients.get(server);
      const client = known && !known.hasEnded ? known : await Client.start(server, this.host, signal);
      this.clients.set(server, client);
      await client.sync([path]);
      return client;
    });
  }

  private problems(path: string, found: Diagnostic[], worst: number, most?: number): string {
    const lineOf = ({ range: { start }, severity = 1, message }: Diagnostic): string => {
      const text = clip(oneLine(typeof message === "string" ? message : message.value), 400);
      return `${this.shown(path)}:${start.line + 1}:${start.character + 1} ${severity === 1 ? "error" : "warning"}: ${text}`;
    };
    const serious = found.filter(({ severity = 1 }) => severity <= worst);
    return capped(serious, lineOf, most);
  }

  /** The edit has been made, so a server's failure is only reported. */
  async afterEdit(path: string, signal: AbortSignal): Promise<string | undefined> {
    if (!isWithin(this.host.cwd, path)) return undefined;
    try {
      const found = await (await this.clientFor(path, signal))?.diagnostics(path, signal);
      const problems = found && this.problems(path, found, 1, LINES_AFTER_EDIT);
      return problems && prompt("problems", { problems });
    } catch (error) {
      return messageOf(error);
    }
  }

  private places(found: Location | (Location | LocationLink)[] | null): string {
    return capped([found ?? []].flat(), (place) => {
      const { uri, range } = "uri" in place ? place : { uri: place.targetUri, range: place.targetSelectionRange };
      const path = uri.startsWith("file:") ? fileURLToPath(uri) : uri;
      // A server must not get a file shown that the file tools would refuse.
      const line = refusalOf(this.host, path, false) ? "" : readText(path)?.split("\n")[range.start.line];
      return `${this.shown(path)}:${range.start.line + 1} ${clip(line?.trim() ?? "", 160)}`;
    });
  }

  /** Every file is judged before any is written. */
  private async rename(client: Client, edit: WorkspaceEdit | null): Promise<string> {
    const listedEdits = edit?.documentChanges?.map((change) => {
      if (!("edits" in change)) throw new Error(prompt("moves-files"));
      return [change.textDocument.uri, change.edits as TextEdit[]] as const;
    });
    const files = (listedEdits ?? Object.entries(edit?.changes ?? {})).map(([uri, edits]) => {
      const path = permitted(this.host, fileURLToPath(uri), "write");
      const text = new TextDecoder("utf8", { fatal: true, ignoreBOM: true }).decode(readFileSync(path));
      return { path, text: applyEdits(text, edits) };
    });
    for (const { path, text } of files) writeFileSync(path, text);
    await client.sync(files.map(({ path }) => path));
    const names = files.map(({ path }) => this.shown(path));
    return files.length > 0 ? prompt("renamed", { count: plural(files.length, "file"), files: listed(names, 40) }) : "";
  }

  async run({ action, path: given, symbol = "", line, newName }: Args, signal: AbortSignal): Promise<string> {
    const path = permitted(this.host, given, "read");
    const text = readText(path);
    if (text === undefined) throw new Error(prompt("no-file", { path: given }));
    const client = await this.clientFor(path, signal);
    if (!client) throw new Error(prompt("no-server", { path: given }));
    const ask = <T>(method: string, params?: object): Promise<T | null> =>
      client.request(`textDocument/${method}`, { textDocument: { uri: uriOf(path) }, ...params }, signal);
    if (action === "diagnostics") {
      const found = await client.diagnostics(path, signal);
      return found ? this.problems(path, found, 2) || prompt("clean") : prompt("no-answer");
    }
    if (action === "symbols")
      return capped(outline((await ask<DocumentSymbol[]>("documentSymbol")) ?? []), String, 300);
    const position = positionOf(text, symbol, line);
    if (!position) throw new Error(prompt("no-symbol", { symbol, line }));
    if (action === "hover") {
      const contents = [(await ask<Hover>("hover", { position }))?.contents ?? []].flat();
      return contents.map((part) => (typeof part === "string" ? part : part.value).trim()).join("\n");
    }
    if (action === "definition") return this.places(await ask(action, { position }));
    const uses = () => ask<Location[]>("references", { position, context: { includeDeclaration: true } });
    if (action === "references") return this.places(await uses());
    if (this.host.access !== "write") throw new Error(prompt("cannot-write"));
    if (!newName) throw new Error(prompt("needs-name"));
    // Edits that were worked out for an older text of a file would damage it, so each file is opened first.
    const used = ((await uses()) ?? []).filter(({ uri }) => uri.startsWith("file:"));
    await client.sync(unique([path, ...used.map(({ uri }) => fileURLToPath(uri))]));
    return this.rename(client, await ask("rename", { position, newName }));
  }
}

export async function open(host: Host): Promise<OpenKit> {
  const languages = new Languages(host);
  const extensions = unique(languages.servers.flatMap((server) => Object.values(server.languages).flat())).join(", ");
  const run = async (args: Args, signal: AbortSignal) => (await languages.run(args, signal)) || prompt("nothing");
  return {
    guide: prompt("guide", { extensions, mayWrite: host.access === "write" }),
    tools: [kitTool({ name: "lsp", description: prompt("tool"), schema, run })],
    afterEdit: (path, signal) => languages.afterEdit(path, signal),
    close: () => Promise.all([...languages.clients.values()].map((client) => client.close())),
  };
}
