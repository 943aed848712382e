import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Site } from "../engine/files/checkout.ts";
import { hasChanged, seenIn } from "../engine/files/stamp.ts";
import { findProject, type Project, requireProject } from "../git/project.ts";
import { storeFile } from "../store/database.ts";
import { Store } from "../store/store.ts";

export interface Opened {
  project: Project;
  store: Store;
}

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
  return { project, store };
}

/** The project's store, with the plans that a clone, a pull or GSD 2 has put in the checkout. */
export const openStore = (cwd: string): Promise<Opened> => open(cwd, true);

/** The state of the branch that is checked out. Where there is no store yet, the plans are only read into memory. */
export async function readStore(cwd: string): Promise<Opened> {
  const opened = await open(cwd, false);
  opened.store.milestones.elsewhere = seenIn(opened.store).elsewhere;
  return opened;
}

/** For a command that is about to open the store in its own way. */
export async function takeInPlans(cwd: string): Promise<void> {
  if (findProject(cwd)) (await openStore(cwd)).store.db.close();
}
