import { existsSync, linkSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { debug } from "../config/debug.ts";
import { messageOf } from "../core/text.ts";
import type { Site } from "../engine/files/checkout.ts";
import { hasChanged, seenIn } from "../engine/files/stamp.ts";
import { findProject, type Project, requireProject } from "../git/project.ts";
import { backupFile, storeFile } from "../store/database.ts";
import { Store } from "../store/store.ts";

export interface Opened {
  project: Project;
  store: Store;
}

/** From here on, reading the plans takes longer than all the rest of a command. */
const MANY_TASKS = 200;

const hasPlans = ({ root }: Project): boolean =>
  ["milestones", "phases", "gsd.db", "state-manifest.json"].some((name) => existsSync(join(root, ".gsd", name)));

/** What it takes to read plans from files into a store, with secrets kept out of it. */
export async function siteOf({ project, store }: Opened): Promise<Site> {
  const [{ Repository }, { Secrets }] = await Promise.all([
    import("../git/repository.ts"),
    import("../guard/secrets.ts"),
  ]);
  const secrets = new Secrets(process.env, project.root);
  store.db.mask = secrets.mask;
  return { project, store, secrets, repository: new Repository(project) };
}

/** Makes a store that is in memory the project's, unless it has got one meanwhile or cannot be written to. */
function keep({ db }: Store): void {
  const label = `read-${process.pid}`;
  const copy = backupFile(db.stateDir, label);
  try {
    mkdirSync(db.stateDir, { recursive: true });
    db.backUp(label);
    linkSync(copy, storeFile(db.stateDir));
  } catch (error) {
    debug(`the plans stay in memory: ${messageOf(error)}`);
  }
  if (existsSync(copy)) rmSync(copy);
}

async function open(cwd: string, mayCreate: boolean): Promise<Opened> {
  const project = requireProject(cwd);
  const exists = existsSync(storeFile(project.stateDir));
  const store = new Store(project.stateDir, mayCreate && !exists && hasPlans(project));
  if (!exists && !hasPlans(project)) return { project, store };
  // A live run moves HEAD and writes views all the time, and reads the files itself at its start and its end.
  if (!store.runs.live() && hasChanged(project, store)) {
    const { takeInFiles } = await import("../engine/files/sync.ts");
    await takeInFiles(await siteOf({ project, store }), project.head);
  }
  const isInMemory = !exists && !mayCreate;
  if (isInMemory && store.milestones.heads().reduce((sum, { tasks }) => sum + tasks.total, 0) >= MANY_TASKS)
    keep(store);
  return { project, store };
}

/** The project's store, with the plans that a clone, a pull or GSD 2 has put in the checkout. */
export const openStore = (cwd: string): Promise<Opened> => open(cwd, true);

/** The state of the branch that is checked out. Where there is no store yet, a few plans are only read into memory. */
export async function readStore(cwd: string): Promise<Opened> {
  const opened = await open(cwd, false);
  opened.store.milestones.elsewhere = seenIn(opened.store).elsewhere;
  return opened;
}

/** For a command that is about to open the store in its own way. */
export async function takeInPlans(cwd: string): Promise<void> {
  if (findProject(cwd)) (await openStore(cwd)).store.db.close();
}
