import { Checker } from "../checks/checker.ts";
import { Commands } from "../checks/commands.ts";
import { machineSlots } from "../checks/slots.ts";
import { topOf } from "../config/paths.ts";
import type { LoadedPreferences } from "../config/preferences.ts";
import type { Preferences } from "../config/settings/table.ts";
import type { Milestone } from "../core/model.ts";
import { isUnfinished } from "../core/queue.ts";
import { UserError } from "../core/stops.ts";
import { Pool } from "../git/pool.ts";
import type { Project } from "../git/project.ts";
import { Repository } from "../git/repository.ts";
import { Sandbox } from "../guard/sandbox.ts";
import { Secrets } from "../guard/secrets.ts";
import { RunHooks } from "../hooks/run-hooks.ts";
import type { Store } from "../store/store.ts";

/** All that it takes to run a project's commands. It involves no model. */
export interface Workshop {
  project: Project;
  store: Store;
  preferences: Preferences;
  secrets: Secrets;
  repository: Repository;
  sandbox: Sandbox;
  commands: Commands;
  checker: Checker;
  hooks: RunHooks;
  signal: AbortSignal;
}

export const TRUST_FACT = "trusted sandbox settings";

/**
 * What a project's own file does to the sandbox. Anyone who can commit can write it, so loosening needs the user's
 * word.
 */
export const loosenings = ({ ofProject }: LoadedPreferences): string[] =>
  Object.entries(ofProject)
    .filter(([key, value]) =>
      key.startsWith("sandbox.")
        ? value !== true
        : ["context_mode.exec_env_allowlist", "acp_agents"].includes(key) && String(value),
    )
    .map(([key, value]) => `${key}: ${JSON.stringify(value)}`);

export function requireTrust(store: Store, loaded: LoadedPreferences): void {
  const trusted = store.fact<string[]>(TRUST_FACT) ?? [];
  const untrusted = loosenings(loaded).filter((line) => !trusted.includes(line));
  if (untrusted.length > 0) {
    throw new UserError(
      `This project's PREFERENCES.md changes the sandbox (${untrusted.join("; ")}). If you want that, run \`gsd trust\`.`,
    );
  }
}

export async function openWorkshop(
  project: Project,
  store: Store,
  loaded: LoadedPreferences,
  purpose: string,
  signal: AbortSignal,
): Promise<Workshop> {
  requireTrust(store, loaded);
  const preferences = loaded.values;
  const secrets = new Secrets(process.env, topOf(project.root, project.folder));
  store.db.mask = secrets.mask;
  const sandbox = await Sandbox.start(project, preferences);
  const commands = new Commands(project.stateDir, purpose, preferences, sandbox, secrets);
  const checker = new Checker(commands, machineSlots(), signal);
  const repository = new Repository(project);
  return {
    project,
    store,
    preferences,
    secrets,
    repository,
    sandbox,
    commands,
    checker,
    hooks: new RunHooks({ store, preferences, secrets, repository, signal }),
    signal,
  };
}

export async function closeWorkshop({ commands, sandbox }: Workshop): Promise<void> {
  commands.clean();
  await sandbox.stop();
}

/** gtd's worktree, which holds a model's edits for as long as the store has this fact. */
export const TODO_DESK = { worktree: "gsd-todo", fact: "todo work" };

export const heldWorktrees = (milestones: Milestone[]): string[] =>
  milestones.flatMap(({ tasks }) => tasks.flatMap(({ holdsWorktree, worktree }) => (holdsWorktree && worktree) || []));

export function openPool(repository: Repository, store: Store): Pool {
  return new Pool(repository, () => {
    const unfinished = store.milestones.heads().filter(isUnfinished);
    const held = heldWorktrees(unfinished.map(({ id }) => store.milestones.get(id)));
    return store.fact(TODO_DESK.fact) ? [...held, TODO_DESK.worktree] : held;
  });
}
