import { pathToFileURL } from "node:url";
import { closest } from "fastest-levenshtein";
import { type BrowserContextOptions, devices } from "playwright-core";
import Type, { type Static, type TSchema } from "typebox";
import { type Host, type KitTool, kitTool, type OpenKit, type Reply } from "../../agent/toolbox.ts";
import { within } from "../../checks/waiting.ts";
import { locate } from "../../guard/paths.ts";
import { untrusted, urlOf } from "../untrusted.ts";
import { act, actSchema } from "./act.ts";
import { capture, captureSchema, keptFile } from "./capture.ts";
import { prompt } from "./prompts.ts";
import { read, readSchema } from "./read.ts";
import { type Mock, Tabs } from "./tabs.ts";

const CALL_SECONDS = 120;

const pixels = Type.Optional(Type.Integer({ minimum: 100, maximum: 4000 }));
const openSchema = Type.Object({
  url: Type.String({ minLength: 1 }),
  device: Type.Optional(Type.String()),
  width: pixels,
  height: pixels,
  dark: Type.Optional(Type.Boolean()),
  state: Type.Optional(Type.String()),
});
type Visit = Static<typeof openSchema>;
const mockSchema = Type.Object({
  url: Type.String({ minLength: 1 }),
  status: Type.Optional(Type.Integer({ minimum: 200, maximum: 599 })),
  body: Type.Optional(Type.String()),
  abort: Type.Optional(Type.Boolean()),
  remove: Type.Optional(Type.Boolean()),
});

function profileOf(host: Host, { device, width, height, dark, state }: Visit): BrowserContextOptions | undefined {
  const known = Object.keys(devices);
  const name = device && known.find((each) => each.toLowerCase() === device.toLowerCase());
  if (device && !name) throw new Error(prompt("no-device", { device, nearest: closest(device, known) }));
  const options = {
    ...(name && devices[name]),
    ...((width || height) && { viewport: { width: width ?? 1280, height: height ?? 720 } }),
    ...(dark !== undefined && { colorScheme: dark ? ("dark" as const) : ("light" as const) }),
    ...(state && { storageState: keptFile(host, state, "json", true) }),
  };
  return Object.keys(options).length > 0 ? options : undefined;
}

function addressOf(given: string, cwd: string): URL {
  if (/^(localhost|127\.0\.0\.1)(:\d+)?(\/|$)/.test(given)) return urlOf(`http://${given}`);
  return /^[a-z][a-z+-]+:/i.test(given) ? urlOf(given) : pathToFileURL(locate(given, cwd));
}

async function visit(tabs: Tabs, args: Visit): Promise<Reply> {
  const url = addressOf(args.url.trim(), tabs.host.cwd);
  const refusal = await tabs.refusalOf(url);
  if (refusal) throw new Error(refusal);
  const page = await tabs.ensure(profileOf(tabs.host, args));
  const response = await page.goto(url.href).catch((error) => {
    // Chromium's own error does not say why a redirect was refused.
    throw /BLOCKED_BY_CLIENT/.test(String(error)) ? new Error(untrusted(url.href, tabs.takeNews())) : error;
  });
  tabs.script.push(`await page.goto(${JSON.stringify(url.href)});`);
  await tabs.settle();
  return tabs.describe(response && !response.ok() ? `HTTP ${response.status()}` : "");
}

function typeOf(body: string): string {
  try {
    JSON.parse(body);
    return "application/json";
  } catch {
    return /^\s*</.test(body) ? "text/html" : "text/plain";
  }
}

function mockOf({ url, status = 200, body = "", abort }: Static<typeof mockSchema>): Mock {
  const reply = { status, body, contentType: `${typeOf(body)}; charset=utf-8` };
  const call = abort ? "abort()" : `fulfill(${JSON.stringify(reply)})`;
  return {
    code: `await page.route(${JSON.stringify(url)}, (route) => route.${call});`,
    // The page may have gone meanwhile.
    answer: (route) => (abort ? route.abort() : route.fulfill(reply)).catch(() => undefined),
  };
}

async function mock(tabs: Tabs, args: Static<typeof mockSchema>): Promise<Reply> {
  await tabs.mock(args.url, args.remove ? undefined : mockOf(args));
  return prompt("mocks", { patterns: [...tabs.mocks.keys()].join(", ") || prompt("none") });
}

type Name = "open" | "act" | "read" | "capture" | "mock";
type Run<Schema extends TSchema> = (tabs: Tabs, args: Static<Schema>) => Promise<Reply>;

export async function open(host: Host): Promise<OpenKit> {
  const tabs = new Tabs(host);
  const tool = <Schema extends TSchema>(name: Name, schema: Schema, run: Run<Schema>): KitTool =>
    kitTool({
      name: `browser_${name}`,
      description: prompt(`tool-${name}`),
      schema,
      async run(args, signal) {
        // A script that never returns has no time limit in Playwright.
        const reply = await within(CALL_SECONDS * 1000, signal, run(tabs, args)).catch(async (error) => {
          if (signal.aborted) await tabs.close();
          throw error;
        });
        if (reply !== undefined) return reply;
        await tabs.close();
        throw new Error(prompt("hung", { seconds: CALL_SECONDS }));
      },
    });
  const tools = [
    tool("open", openSchema, visit),
    tool("act", actSchema, act),
    tool("read", readSchema, read),
    tool("capture", captureSchema, capture),
    tool("mock", mockSchema, mock),
  ];
  return { guide: prompt("guide"), tools, close: () => tabs.close() };
}
