/** Pictures, documents and saved state. They stay out of the project unless a path is given. */

import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { resizeImage } from "@earendil-works/pi-coding-agent";
import pixelmatch from "pixelmatch";
import { PNG } from "pngjs";
import Type, { type Static } from "typebox";
import { choiceOf, type Host, type Reply } from "../../agent/toolbox.ts";
import { permitted } from "../files.ts";
import { testOf } from "./act.ts";
import { prompt } from "./prompts.ts";
import type { Tabs } from "./tabs.ts";

const LONGEST_PIXELS = 8000;
const ZOOMED_PIXELS = 1200;

export const captureSchema = Type.Object({
  kind: choiceOf(["screenshot", "zoom", "baseline", "diff", "pdf", "state", "test"] as const),
  target: Type.Optional(Type.String()),
  full: Type.Optional(Type.Boolean()),
  region: Type.Optional(Type.Array(Type.Number({ minimum: 0 }), { maxItems: 4 })),
  name: Type.Optional(Type.String()),
  path: Type.Optional(Type.String()),
});
type Args = Static<typeof captureSchema>;

/** Where a baseline or a state is kept, for all of the project's sessions. */
export function keptFile({ project }: Host, name: string, extension: string, mustExist = false): string {
  if (!/^[\p{L}\p{N}_-]{1,60}$/u.test(name)) throw new Error(prompt("bad-name"));
  const file = join(project.stateDir, "browser", `${name}.${extension}`);
  if (mustExist && !existsSync(file)) throw new Error(prompt("not-saved", { name }));
  return file;
}

function write(file: string, content: Buffer | string, mode?: number): string {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, content, { mode });
  return file;
}

function save(host: Host, content: Buffer | string, extension: string, path?: string): string {
  if (!path) return write(join(host.commands.logsDir, `browser-${randomUUID().slice(0, 8)}.${extension}`), content);
  if (host.access !== "write") throw new Error(prompt("cannot-write"));
  write(permitted(host, path, "write"), content);
  return path;
}

/** Providers refuse large images. */
async function pictured(text: string, png: Buffer): Promise<Reply> {
  const image = await resizeImage(png, "image/png");
  return { text, images: image ? [{ type: "image", data: image.data, mimeType: image.mimeType }] : [] };
}

async function screenshot(tabs: Tabs, { target, full }: Args): Promise<Buffer> {
  const options = { animations: "disabled", scale: "css" } as const;
  if (target) return (await tabs.locate(target)).screenshot(options);
  const clip = { x: 0, y: 0, width: LONGEST_PIXELS, height: LONGEST_PIXELS };
  return tabs.page.screenshot(full ? { ...options, fullPage: true, clip } : options);
}

/** Drawn again at the larger size, so that small text is sharp. */
async function zoomed(tabs: Tabs, { target, region = [] }: Args): Promise<Buffer> {
  const { page } = tabs;
  const box = target ? await (await tabs.locate(target)).boundingBox() : undefined;
  const [x = 0, y = 0, width, height] = box ? [box.x, box.y, box.width, box.height] : region;
  if (!width || !height) throw new Error(prompt("needs", { what: "zoom", field: "region or a visible target" }));
  const [left, top] = await page.evaluate<[number, number]>("[scrollX, scrollY]");
  const scale = Math.min(8, ZOOMED_PIXELS / Math.max(width, height));
  const session = await page.context().newCDPSession(page);
  const clip = { x: x + left, y: y + top, width, height, scale };
  const { data } = await session
    .send("Page.captureScreenshot", { clip, captureBeyondViewport: true })
    .finally(() => session.detach());
  return Buffer.from(data, "base64");
}

function compared(host: Host, baseline: Buffer, now: Buffer): Promise<Reply> | Reply {
  const [before, after] = [PNG.sync.read(baseline), PNG.sync.read(now)];
  const { width, height } = after;
  const sizes = { before: `${before.width}x${before.height}`, after: `${width}x${height}` };
  if (sizes.before !== sizes.after) return pictured(prompt("resized", sizes), now);
  const marked = new PNG({ width, height });
  const pixels = pixelmatch(before.data, after.data, marked.data, width, height);
  const percent = ((100 * pixels) / (width * height)).toFixed(2);
  if (pixels === 0) return prompt("diff", { pixels, percent, file: undefined });
  const png = PNG.sync.write(marked);
  return pictured(prompt("diff", { pixels, percent, file: save(host, png, "png") }), png);
}

export async function capture(tabs: Tabs, args: Args): Promise<Reply> {
  const { host, page } = tabs;
  const { kind, path } = args;
  const name = args.name || "default";
  switch (kind) {
    case "screenshot":
    case "zoom": {
      const png = await (kind === "zoom" ? zoomed : screenshot)(tabs, args);
      return pictured(prompt("saved", { file: save(host, png, "png", path) }), png);
    }
    case "baseline":
      write(keptFile(host, name, "png"), await screenshot(tabs, args));
      return prompt("saved", { file: name });
    case "diff":
      return compared(host, readFileSync(keptFile(host, name, "png", true)), await screenshot(tabs, args));
    case "pdf":
      return prompt("saved", { file: save(host, await page.pdf({ printBackground: true }), "pdf", path) });
    case "state":
      write(keptFile(host, name, "json"), JSON.stringify(await page.context().storageState()), 0o600);
      return prompt("saved", { file: name });
    case "test": {
      const code = await host.secrets.redact(testOf(tabs, args.name || "recorded steps"));
      return path ? `${code}\n${prompt("saved", { file: save(host, code, "ts", path) })}` : code;
    }
  }
}
