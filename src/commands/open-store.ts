import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Project, requireProject } from "../git/project.ts";
import { storeFile } from "../store/database.ts";
import { Store } from "../store/store.ts";

/** The project's store. A fresh clone has none, so its committed views are read into memory and nothing is written. */
export async function openStore(cwd: string): Promise<{ project: Project; store: Store }> {
  const project = requireProject(cwd);
  const store = new Store(project.stateDir);
  if (!existsSync(storeFile(project.stateDir)) && existsSync(join(project.root, ".gsd/milestones"))) {
    const [{ Repository }, { importCommitted }] = await Promise.all([
      import("../git/repository.ts"),
      import("../engine/committed.ts"),
    ]);
    const repository = new Repository(project);
    if (await repository.resolve("HEAD")) {
      await importCommitted(repository, store, "HEAD", (await repository.currentBranch()) ?? "HEAD");
    }
  }
  return { project, store };
}
