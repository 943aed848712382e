/** Loads the extensions that have asked to follow the engine. No other extension's code runs in a run. */

import { existsSync } from "node:fs";
import { join } from "node:path";
import { outlasts } from "../checks/waiting.ts";
import { agentDir, readText } from "../config/paths.ts";
import { duration, messageOf } from "../core/text.ts";
import type { Follower } from "./dispatch.ts";

const LIMIT_MS = 10_000;

const mayHoldExtensions = (folder: string): boolean =>
  existsSync(join(folder, "extensions")) ||
  /"(packages|extensions)"/.test(readText(join(folder, "settings.json")) ?? "");

export async function loadFollowers(root: string | undefined, warn: (text: string) => void): Promise<Follower[]> {
  if (![agentDir(), root && join(root, ".gsd")].some((folder) => folder && mayHoldExtensions(folder))) return [];
  const { Packages, loadExtension } = await import("../agent/packages.ts");
  const followers: Follower[] = [];
  for (const { id, files, enabled, followsEngine } of await new Packages(root).list()) {
    if (!enabled || !followsEngine) continue;
    let isOff = false;
    const switchOff = (why: string): void => {
      if (!isOff) warn(`The extension ${id} is off for the rest of this run: ${why}`);
      isOff = true;
    };
    const within = async (job: () => unknown): Promise<void> => {
      try {
        if (!isOff && (await outlasts(job(), LIMIT_MS))) switchOff(`it did not answer within ${duration(LIMIT_MS)}.`);
      } catch (error) {
        switchOff(messageOf(error));
      }
    };
    const on = (channel: string, handler: (payload: object) => unknown): (() => void) => {
      let isWanted = channel.startsWith("gsd:");
      if (isWanted)
        followers.push({ event: channel.slice(4), notify: (payload) => within(() => isWanted && handler(payload)) });
      return () => {
        isWanted = false;
      };
    };
    await within(() => loadExtension(files, switchOff, on));
  }
  return followers;
}
