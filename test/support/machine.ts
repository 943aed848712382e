import { existsSync, lstatSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { newProject, put } from "./project.ts";

/** Everything below a folder, with its mode and bytes. */
export const contentsOf = (folder) =>
  Object.fromEntries(
    readdirSync(folder, { recursive: true }).map((name) => {
      const stat = lstatSync(join(folder, name));
      return [name, [stat.mode, stat.isFile() && readFileSync(join(folder, name), "latin1")]];
    }),
  );

/** A project in which the machine's own Docker, scheduler, gh and tmux server are out of reach. */
export async function newMachine(options = {}) {
  const project = await newProject(options);
  const calls = join(project.root, "calls");
  const standIn = (name, script = "") =>
    put(join(project.root, "bin", name), `#!/bin/sh\necho "${name} $*" >> '${calls}'\n${script}\n`);
  for (const name of ["docker", "systemctl", "gh"]) standIn(name);
  if (process.platform === "darwin") standIn("launchctl");
  Object.assign(project.env, { PATH: `${project.root}/bin:${project.env.PATH}`, TMUX_TMPDIR: project.root });
  return Object.assign(project, {
    standIn,
    calls: (pattern) =>
      existsSync(calls)
        ? readFileSync(calls, "utf8")
            .split("\n")
            .filter((line) => pattern.test(line))
        : [],
  });
}
