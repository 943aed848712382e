import { loadPreferences } from "../../config/preferences.ts";
import type { Preferences } from "../../config/settings/table.ts";
import { UserError } from "../../core/stops.ts";

/** The preferences as they are now. The chat reports a broken file when it starts, and goes on without it. */
export function preferencesAt(root: string): Preferences | undefined {
  try {
    return loadPreferences(root).values;
  } catch (error) {
    if (error instanceof UserError) return undefined;
    throw error;
  }
}
