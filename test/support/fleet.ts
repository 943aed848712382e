// A project with a bare remote, a PostgreSQL of its own, and workers that each have a home, a clone and a model key.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { startPostgres } from "../../bench/postgres.ts";
import { BIN, frontMatter, newProject, put, until } from "./project.ts";

export async function newFleet({ preferences = {}, ...rest } = {}) {
  const postgres = await startPostgres();
  onTestFinished(postgres.remove);
  const project = await newProject({ ...rest, preferences: { fleet: { heartbeat_seconds: 15 }, ...preferences } });
  project.sh("git clone -q --bare . ../remote.git && git remote add origin ../remote.git");

  async function worker(name, { jobs = 2, own = {}, bin = BIN, env = {} } = {}) {
    const [home, dir] = [join(project.root, `${name}-home`), join(project.root, name)];
    project.sh(`git clone -q ../remote.git ${dir}`);
    cpSync(join(project.home, ".gitconfig"), join(home, ".gitconfig"));
    project.sh(`git -C ${dir} config user.name ${name}`);
    const models = readFileSync(join(project.home, ".gsd/agent/models.json"), "utf8");
    put(join(home, ".gsd/agent/models.json"), models.replace('"unused"', `"key0of1${name}2345678901234"`));
    put(join(home, ".gsd/PREFERENCES.md"), frontMatter(own));
    const child = spawn(process.execPath, [bin, "worker", "--name", name, "--jobs", String(jobs)], {
      cwd: dir,
      env: { ...project.env, ...env, HOME: home, GSD_FLEET_URL: postgres.url },
      detached: true,
    });
    const ended = once(child, "close");
    const isAlive = () => child.exitCode === null && child.signalCode === null;
    const signal = (which) => isAlive() && process.kill(-child.pid, which);
    const state = { dir, home, output: "", signal, ended };
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (state.output += text));
    onTestFinished(() => void signal("SIGKILL"));
    await until(() => state.output.includes(" at once from ") || !isAlive(), 120_000);
    if (!isAlive()) throw new Error(state.output);
    return state;
  }

  return {
    project,
    postgres,
    worker,
    start: (...flags) => project.start(["auto", "spec.md", "--fleet", postgres.url, ...flags]),
    remoteRefs: () => project.sh("git ls-remote origin 'refs/gsd/*'"),
  };
}
