/** Steps on a page. Each that succeeds is also written down as a line of a Playwright test. */

import type { Locator } from "playwright-core";
import Type, { type Static } from "typebox";
import { choiceOf, type Reply } from "../../agent/toolbox.ts";
import { clip, messageOf } from "../../core/text.ts";
import { permitted } from "../files.ts";
import { prompt } from "./prompts.ts";
import type { Tabs } from "./tabs.ts";

const ON_TARGET = ["click", "dblclick", "hover", "fill", "type", "upload", "drag", "expect", "expect_gone"] as const;
const ON_PAGE = ["press", "scroll", "back", "forward", "reload", "tab"] as const;

const step = Type.Object({
  do: choiceOf([...ON_TARGET, ...ON_PAGE] as const),
  target: Type.Optional(Type.String()),
  value: Type.Optional(Type.String()),
});
type Step = Static<typeof step>;
export const actSchema = Type.Object({ steps: Type.Array(step, { minItems: 1, maxItems: 40 }) });

const literal = JSON.stringify;

/** A reference means nothing in a later run, so it is written as the role or label that it stands for. */
const codeOf = async (locator: Locator, target: string): Promise<string> =>
  `page.${/e\d+\]?$/.test(target) ? await locator.normalize() : locator}`;

async function fill(locator: Locator, value: string): Promise<string> {
  const type = await locator.evaluate((field: HTMLInputElement) => String(field.type));
  if (type.startsWith("select")) {
    await locator.selectOption(value);
    return `selectOption(${literal(value)})`;
  }
  if (type === "checkbox" || type === "radio") {
    const isChecked = !/^(false|off|no|0)$/i.test(value);
    await locator.setChecked(isChecked);
    return `setChecked(${isChecked})`;
  }
  await locator.fill(value);
  return `fill(${literal(value)})`;
}

async function onTarget(tabs: Tabs, { do: action, value = "" }: Step, target: string): Promise<string> {
  const locator = await tabs.locate(target);
  if (action === "expect_gone") {
    const code = (await locator.count()) > 0 ? await codeOf(locator, target) : `page.${locator}`;
    await locator.waitFor({ state: "hidden" });
    // A reference whose element has gone cannot be named any more.
    return code.includes("ByRef") ? "" : `await expect(${code}).toBeHidden();`;
  }
  const code = await codeOf(locator, target);
  switch (action) {
    case "expect":
      await locator.waitFor();
      if (!value) return `await expect(${code}).toBeVisible();`;
      await locator
        .filter({ hasText: value })
        .waitFor()
        .catch(() => Promise.reject(new Error(prompt("absent", { text: value }))));
      return `await expect(${code}).toContainText(${literal(value)}, { ignoreCase: true });`;
    case "fill":
      return `await ${code}.${await fill(locator, value)};`;
    case "type":
      await locator.pressSequentially(value);
      return `await ${code}.pressSequentially(${literal(value)});`;
    case "press":
      await locator.press(value);
      return `await ${code}.press(${literal(value)});`;
    case "upload":
      await locator.setInputFiles(permitted(tabs.host, value, "read"));
      return `await ${code}.setInputFiles(${literal(value)});`;
    case "drag": {
      const goal = await tabs.locate(value);
      const goalCode = await codeOf(goal, value);
      await locator.dragTo(goal);
      return `await ${code}.dragTo(${goalCode});`;
    }
    case "scroll":
      await locator.scrollIntoViewIfNeeded();
      return `await ${code}.scrollIntoViewIfNeeded();`;
    default:
      await locator[action as "click" | "dblclick" | "hover"]();
      return `await ${code}.${action}();`;
  }
}

async function onPage(tabs: Tabs, { do: action, value = "" }: Step): Promise<string> {
  const { page } = tabs;
  switch (action) {
    case "press":
      await page.keyboard.press(value);
      return `await page.keyboard.press(${literal(value)});`;
    case "scroll": {
      const pixels = Number(value) || 600;
      await page.mouse.wheel(0, pixels);
      return `await page.mouse.wheel(0, ${pixels});`;
    }
    case "tab": {
      const tab = page.context().pages()[Number(value) - 1];
      if (!tab) throw new Error(prompt("no-tab"));
      tabs.current = tab;
      return "";
    }
    case "back":
    case "forward":
    case "reload": {
      const method = ({ back: "goBack", forward: "goForward", reload: "reload" } as const)[action];
      await page[method]();
      return `await page.${method}();`;
    }
    default:
      throw new Error(prompt("needs", { what: action, field: "target" }));
  }
}

async function take(tabs: Tabs, given: Step): Promise<void> {
  const before = tabs.page;
  const { target, value } = given.do === "expect" && !given.target ? { target: given.value, value: "" } : given;
  const isOnPage = !target || /^(back|forward|reload|tab)$/.test(given.do);
  const line = isOnPage ? await onPage(tabs, given) : await onTarget(tabs, { ...given, value }, target);
  if (line) tabs.script.push(line);
  if (/click|press|upload|drag/.test(given.do)) await tabs.settle();
  if (tabs.page === before) return;
  const at = tabs.page.context().pages().indexOf(tabs.page);
  tabs.script.push(
    `await expect.poll(() => context.pages().length).toBeGreaterThan(${at});`,
    `page = context.pages()[${at}];`,
  );
}

export async function act(tabs: Tabs, { steps }: Static<typeof actSchema>): Promise<Reply> {
  for (const [at, each] of steps.entries()) {
    try {
      await take(tabs, each);
    } catch (error) {
      const page = await tabs.describe(clip(messageOf(error), 1200));
      return { text: prompt("step-failed", { number: at + 1, page }), isError: true };
    }
  }
  await tabs.settle();
  return tabs.describe();
}

export function testOf({ script, options }: Tabs, name: string): string {
  const shown = Object.entries(options).filter(([key]) => key !== "storageState" && key !== "defaultBrowserType");
  return [
    'import { expect, test } from "@playwright/test";\n',
    ...(shown.length > 0 ? [`test.use(${literal(Object.fromEntries(shown), undefined, 2)});\n`] : []),
    `test(${literal(name)}, async ({ page, context }) => {`,
    ...script.map((line) => `  ${line}`),
    "});\n",
  ].join("\n");
}
