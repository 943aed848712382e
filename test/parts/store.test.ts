import { execFile, spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { newMilestone } from "../../src/core/model.ts";
import { backupFile, Database, journalModeFor } from "../../src/store/database.ts";
import { MIGRATIONS } from "../../src/store/migrations.ts";
import { Store } from "../../src/store/store.ts";
import { newProject, temporaryFolder } from "../support/project.ts";

const source = (path) => JSON.stringify(resolve("src", path));

function storeWithMilestone(stateDir) {
  const store = new Store(stateDir, true);
  store.milestones.add(newMilestone({ id: "M001", title: "Kept", source: "spec.md", target: "main" }), {
    event: "added",
  });
  return store;
}

test("a checkout and a worktree write to one store at once, and lose nothing", async () => {
  const project = await newProject();
  project.sh("git worktree add -q ../linked");
  const store = storeWithMilestone(`${project.dir}/.git/gsd`);
  const writer = `import { Store } from ${source("store/store.ts")}; import { requireProject } from ${source("git/project.ts")};
    const store = new Store(requireProject(".").stateDir);
    for (let n = 0; n < 100; n++) store.milestones.update("M001", { event: "note" }, (m) => ({ ...m, guidance: [...m.guidance, process.pid + " " + n] }));`;
  await Promise.all(
    [project.dir, `${project.root}/linked`].map((cwd) =>
      promisify(execFile)(process.execPath, ["--input-type=module", "-e", writer], { cwd, env: project.env }),
    ),
  );
  expect([new Set(store.milestones.get("M001").guidance).size, store.db.pragma("integrity_check")]).toEqual([
    200,
    "ok",
  ]);
});

test("a change that fails leaves neither its rows, its journal entry nor a cached copy", () => {
  const store = storeWithMilestone(temporaryFolder());
  const change = () => {
    store.milestones.patch("M001", { event: "renamed", text: "Renamed" }, { title: "Lost" });
    throw new Error("halfway");
  };
  expect(() => store.db.change({ event: "outer" }, change)).toThrow("halfway");
  expect([store.milestones.get("M001").title, store.journalAfter(0)]).toEqual(["Kept", []]);
});

test("a migration is preceded by a backup, rolls back when killed, and finishes the next time", () => {
  const folder = temporaryFolder();
  storeWithMilestone(folder).db.close();
  const next = [...MIGRATIONS, "ALTER TABLE runs ADD COLUMN added TEXT"];
  const killed = `import { DatabaseSync } from "node:sqlite"; import { Database } from ${source("store/database.ts")};
    const { exec } = DatabaseSync.prototype;
    DatabaseSync.prototype.exec = function (sql) { if (sql === "COMMIT") process.kill(process.pid, "SIGKILL"); exec.call(this, sql); };
    new Database(${JSON.stringify(folder)}, true, ${JSON.stringify(next)});`;
  expect(spawnSync(process.execPath, ["--input-type=module", "-e", killed], { env: {} }).signal).toBe("SIGKILL");
  expect([
    existsSync(backupFile(folder, `v${MIGRATIONS.length}`)),
    new Store(folder).milestones.get("M001").title,
  ]).toEqual([true, "Kept"]);
  expect(new Database(folder, true, next).pragma("user_version")).toBe(next.length);
  expect(() => new Store(folder)).toThrow(/A newer gsd wrote .* Upgrade gsd/);
});

test("network and Windows mounts get a journal that needs no shared memory", () => {
  const [ext4, nfs, wsl] = [0xef53, 0x6969, 0x01021997];
  expect([ext4, nfs, wsl].map(journalModeFor)).toEqual(["WAL", "DELETE", "DELETE"]);
});
