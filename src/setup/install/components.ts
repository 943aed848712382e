/** What `gsd setup <name>` can install. */

import { claude, codex } from "../other-agents.ts";
import { agents, profile, rules } from "./basics.ts";
import type { Item } from "./parts.ts";
import { schedule } from "./schedules.ts";

export interface Wishes {
  cwd: string;
  /** With `--project`: the project to install into, in place of the user's home. */
  root?: string;
  /** A routing profile. */
  profile?: string;
  /** For a line that the user should read after the plan, such as a next step. */
  note(text: string): void;
}

export interface Component {
  summary: string;
  /** Installed unless it is turned off. The others wait to be asked for, and are then kept up to date. */
  isDefault?: boolean;
  /** It takes `--project`. */
  hasProjectForm?: boolean;
  /** Only reads. */
  items(wishes: Wishes): Item[] | Promise<Item[]>;
  /** Called after its files have been written, or before they are removed. */
  activate?(isOn: boolean, wishes: Wishes): void;
}

export const COMPONENTS: Record<string, Component> = {
  rules,
  agents,
  profile,
  codex,
  claude,
  cleanup: schedule("cleanup", "Runs `gsd cleanup --machine --apply` daily", ["cleanup", "--machine", "--apply"]),
  "secret-sweep": schedule("secret-sweep", "Runs `gsd secret-sweep` daily", ["secret-sweep"]),
  "disk-growth": schedule(
    "disk-growth",
    "Runs `gsd doctor --machine` every five minutes",
    ["doctor", "--machine"],
    true,
  ),
};
