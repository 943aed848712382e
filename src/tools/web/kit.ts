import Type from "typebox";
import { choiceOf, type Host, kitTool, type OpenKit } from "../../agent/toolbox.ts";
import { toolKey } from "../../config/tool-keys.ts";
import { clip, oneLine } from "../../core/text.ts";
import { refused, untrusted, urlOf } from "../untrusted.ts";
import { admit, type Caller, callService, getPage } from "./http.ts";
import { prompt } from "./prompts.ts";
import { search } from "./search.ts";

const PART_CHARS = 16_000;

/** Jina is told the address, so a private one never goes there. */
async function readThroughJina(url: URL, caller: Caller): Promise<string> {
  if (!(await admit(url, caller)).isPublic) throw refused("private", url);
  return callService("jina", `/${url.href}`, caller);
}

async function readPage(first: URL, caller: Caller): Promise<string> {
  const { url, type, text, isPublic } = await getPage(first, caller);
  const plain = /^text\/|json|xml|yaml|javascript|^$/.test(type) ? text : "";
  const page = type.includes("html") ? (await import("./markdown.ts")).markdownOf(text, url) : plain;
  if (page.trim()) return page;
  if (isPublic && toolKey("jina")) return readThroughJina(url, caller);
  throw new Error(prompt("unreadable", { type }));
}

type Library = { id: string; description?: string };

async function libraryDocs(library: string, query: string, caller: Caller): Promise<string> {
  const get = (path: string, fields: Record<string, string>): Promise<string> =>
    callService("context7", `/api/v2/${path}?${new URLSearchParams({ ...fields, query })}`, caller);
  // The guide shows a bare list, and the service's own clients read `results`.
  const found: Library[] | { results?: Library[] } = library.startsWith("/")
    ? [{ id: library }]
    : JSON.parse(await get("libs/search", { libraryName: library }));
  const [best, ...rest] = Array.isArray(found) ? found : (found.results ?? []);
  if (!best) throw new Error(prompt("no-library", { library }));
  const docs = clip(await get("context", { libraryId: best.id, type: "txt" }), PART_CHARS);
  const others = rest.slice(0, 4).map(({ id, description = "" }) => `${id}: ${clip(oneLine(description), 100)}`);
  return untrusted(`context7:${best.id}`, prompt("docs", { docs, others: others.join("\n") }));
}

export async function open(host: Host): Promise<OpenKit> {
  const { preferences } = host;
  /** Kept so that the parts of a page fit together. */
  let last: { key: string; text: string } | undefined;
  const tools = [
    kitTool({
      name: "web_search",
      description: prompt("tool-search"),
      schema: Type.Object({
        query: Type.String({ minLength: 1, maxLength: 400 }),
        count: Type.Optional(Type.Integer({ minimum: 1, maximum: 20 })),
        since: Type.Optional(choiceOf(["day", "week", "month", "year"] as const)),
      }),
      run: (query, signal) => search(query, { preferences, signal }, host),
    }),
    kitTool({
      name: "web_read",
      description: prompt("tool-read"),
      schema: Type.Object({
        url: Type.String(),
        offset: Type.Optional(Type.Integer({ minimum: 0 })),
        jina: Type.Optional(Type.Boolean()),
      }),
      async run({ url: given, offset = 0, jina = false }, signal) {
        const url = urlOf(given);
        if (offset === 0 || last?.key !== url.href) {
          const text = await (jina ? readThroughJina : readPage)(url, { preferences, signal });
          last = { key: url.href, text: await host.secrets.redact(text) };
        }
        const { length } = last.text;
        const end = offset + PART_CHARS;
        const page = untrusted(url.href, last.text.slice(offset, end).toWellFormed());
        return prompt("more", { page, next: end < length && end, length });
      },
    }),
    kitTool({
      name: "library_docs",
      description: prompt("tool-docs"),
      schema: Type.Object({ library: Type.String({ minLength: 1 }), query: Type.String({ minLength: 1 }) }),
      run: ({ library, query }, signal) => libraryDocs(library, query, { preferences, signal }),
    }),
  ];
  return { tools };
}
