import type { Preferences } from "../../config/settings/table.ts";
import { findProgram } from "../programs.ts";

const NAMES = [
  "chromium",
  "chromium-browser",
  "google-chrome",
  "google-chrome-stable",
  "microsoft-edge",
  "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
  "/Applications/Chromium.app/Contents/MacOS/Chromium",
];

/** A path that the user gave is taken as it is, so that a wrong one is reported when it is started. */
export const findChromium = (preferences: Preferences): string | undefined =>
  preferences["browser.path"] ??
  NAMES.values()
    .map((name) => findProgram(name))
    .find(Boolean);
