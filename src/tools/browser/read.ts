import type { Locator } from "playwright-core";
import Type, { type Static } from "typebox";
import { choiceOf } from "../../agent/toolbox.ts";
import { within } from "../../checks/waiting.ts";
import { clip } from "../../core/text.ts";
import { untrusted } from "../untrusted.ts";
import { prompt } from "./prompts.ts";
import type { Exchange, Tabs } from "./tabs.ts";

const READ_CHARS = 16_000;
const BODY_MS = 2000;
const SHOWN_EVENTS = 50;

export const readSchema = Type.Object({
  what: choiceOf(["snapshot", "find", "text", "forms", "console", "network", "extract", "evaluate"] as const),
  target: Type.Optional(Type.String()),
  value: Type.Optional(Type.String()),
  fields: Type.Optional(Type.Object({}, { additionalProperties: Type.String() })),
});
type Args = Static<typeof readSchema>;

/** The lines with the most of these words come first, and among equals those that can be acted on. */
function bestLines(snapshot: string, wanted: string): string[] {
  const words = wanted.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  const scored = snapshot.split("\n").map((line) => {
    const plain = line.replace(/\[(ref|cursor)=\w+\]/g, "").toLowerCase();
    const isControl = /- '?(button|link|\w*box|radio|tab|menuitem|switch|slider|option)\b/.test(line);
    const hits = words.filter((word) => plain.includes(word)).length;
    return { line: clip(line.trim(), 300), score: hits && hits + (isControl ? 0.5 : 0) };
  });
  const ranked = scored.filter(({ score }) => score > 0).sort((a, b) => b.score - a.score);
  return ranked.slice(0, 15).map(({ line }) => line);
}

const fieldsIn = (scope: Locator): Promise<object[]> =>
  scope
    .locator("input:not([type=hidden]), select, textarea")
    .evaluateAll((fields: (HTMLInputElement & Partial<Pick<HTMLSelectElement, "options">>)[]) =>
      fields.map((field) => ({
        label: field.labels?.[0]?.textContent.trim() || field.ariaLabel || field.placeholder || undefined,
        name: field.name || undefined,
        type: field.type,
        value: /checkbox|radio/.test(field.type)
          ? field.checked
          : field.type === "password"
            ? "*".repeat(field.value.length)
            : field.value,
        options: field.options && [...field.options].slice(0, 30).map((option) => option.label),
        required: field.required || undefined,
        invalid: field.validationMessage || undefined,
      })),
    );

const extracted = (items: Locator, fields: Record<string, string>): Promise<object[]> =>
  items.evaluateAll(
    (elements, wanted) =>
      elements.map((element) => {
        const values = wanted.map(([name, path]) => {
          const [, selector = "", attribute] = /^(.*?)(?:@([\w:-]+))?$/s.exec(path) ?? [];
          const found = selector.trim() ? element.querySelector(selector) : element;
          return [name, (attribute ? found?.getAttribute(attribute) : found?.textContent.trim()) ?? null];
        });
        return Object.fromEntries(values);
      }),
    Object.entries(fields),
  );

async function exchange({ request, outcome }: Exchange, withBodies: boolean): Promise<string> {
  const line = `${request.method()} ${clip(request.url(), 200)} ${outcome}`;
  if (!withBodies) return line;
  // The browser forgets a body when its page has gone.
  const reply = request.response().then((response) => response?.text());
  const body = await within(BODY_MS, undefined, reply).catch(() => undefined);
  const sent = request.postData();
  return [line, sent && `> ${clip(sent, 1000)}`, body && `< ${clip(body, 2000)}`].filter(Boolean).join("\n");
}

async function linesOf(tabs: Tabs, { what, target, value, fields }: Args): Promise<string[]> {
  const { page } = tabs;
  const scope = target ? await tabs.locate(target) : page.locator("body");
  const json = (items: unknown[]): string[] => items.map((item) => JSON.stringify(item) ?? "undefined");
  if (!value && (what === "find" || what === "evaluate")) throw new Error(prompt("needs", { what, field: "value" }));
  switch (what) {
    case "snapshot":
      return [await scope.ariaSnapshot({ mode: "ai" })];
    case "find":
      return bestLines(await page.ariaSnapshot({ mode: "ai" }), value ?? "");
    case "text":
      return scope.allInnerTexts();
    case "forms":
      return json(await fieldsIn(scope));
    case "console":
      return tabs.console.slice(-SHOWN_EVENTS);
    case "network": {
      const matching = tabs.network.filter(({ request }) => request.url().includes(value ?? ""));
      return Promise.all(matching.slice(value ? -5 : -SHOWN_EVENTS).map((each) => exchange(each, Boolean(value))));
    }
    case "extract": {
      // Items are named by a selector far more often than by their text.
      const items =
        (await scope.count()) > 0 && /e\d+\]?$|=/.test(target ?? "") ? scope : page.locator(target || "body");
      return json(await extracted(items, (fields ?? { text: "" }) as Record<string, string>));
    }
    case "evaluate":
      return json([await page.evaluate(value ?? "")]);
  }
}

export async function read(tabs: Tabs, args: Args): Promise<string> {
  if (args.what === "snapshot" && !args.target) return tabs.describe();
  const text = await tabs.host.secrets.redact((await linesOf(tabs, args)).join("\n"));
  if (!text) return prompt("none");
  const rest =
    text.length > READ_CHARS
      ? `\n${prompt("saved", { file: tabs.host.commands.log(untrusted(tabs.page.url(), text)) })}`
      : "";
  return untrusted(tabs.page.url(), clip(text, READ_CHARS)) + rest;
}
