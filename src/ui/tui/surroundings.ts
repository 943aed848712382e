/** What the chat's extensions share. Each part is found when it is first asked for, and kept until the session ends. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { loadPreferences } from "../../config/preferences.ts";
import type { Preferences } from "../../config/settings/table.ts";
import { UserError } from "../../core/stops.ts";
import { printable } from "../../core/text.ts";
import { findProject, type Project } from "../../git/project.ts";
import { Secrets } from "../../guard/secrets.ts";
import { folderAsProject } from "../../tools/place.ts";

/** A chat also works where git does not, and with a broken preferences file. It reports both when it starts. */
function unlessRefused<T>(find: () => T): T | undefined {
  try {
    return find();
  } catch (error) {
    if (error instanceof UserError) return undefined;
    throw error;
  }
}

class Surroundings {
  readonly project: Project;
  readonly isRepository: boolean;
  private known: Secrets | undefined;

  constructor(cwd: string) {
    const found = unlessRefused(() => findProject(cwd));
    this.project = found ?? folderAsProject(cwd);
    this.isRepository = found !== undefined;
  }

  get secrets(): Secrets {
    this.known ??= new Secrets(process.env, this.project.root);
    return this.known;
  }

  /** As they are now, since a command may have changed them. */
  preferences(): Preferences | undefined {
    return unlessRefused(() => loadPreferences(this.project.root).values);
  }
}

const kept = new Map<string, Surroundings>();

export function surroundingsOf(cwd: string): Surroundings {
  const found = kept.get(cwd) ?? new Surroundings(cwd);
  kept.set(cwd, found);
  return found;
}

/** `/new` and `/reload` look again. */
export const forgetSurroundings = (): void => kept.clear();

/** On the screen, or on standard error where there is none. */
export const tell = ({ hasUI, ui }: ExtensionContext, text: string, level: "info" | "warning" = "info"): void =>
  hasUI ? ui.notify(printable(text), level) : console.error(printable(text));
