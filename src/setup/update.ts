/** Updates this copy of gsd. A clone is pulled and built; an installed package is packed anew from its git origin. */
import { execFile } from "node:child_process";
import { existsSync, mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { PACKAGE_DIR, readText } from "../config/paths.ts";
import { UserError } from "../core/stops.ts";
import { Git } from "../git/git.ts";

type Watcher = { say(text: string): void; signal: AbortSignal };

async function npm(cwd: string, args: string[], signal: AbortSignal): Promise<string> {
  try {
    return (await promisify(execFile)("npm", args, { cwd, signal, maxBuffer: 2 ** 26 })).stdout.trim();
  } catch (error) {
    const said = String((error as { stderr?: string }).stderr || error).trim();
    throw new UserError(`\`npm ${args.join(" ")}\` failed in ${cwd}:\n${said.slice(-1500)}`);
  }
}

/** The commit that the running code was built from, and the repository that it came from. */
export const origin = (): { url?: string; commit?: string } =>
  JSON.parse(readText(join(PACKAGE_DIR, "build/gsd/origin.json")) ?? "{}");

async function updateClone({ say, signal }: Watcher): Promise<string | undefined> {
  const git = new Git(PACKAGE_DIR);
  const pulled = await git.attempt(["pull", "--ff-only", "--no-rebase", "--no-autostash"]);
  if (!pulled.ok)
    throw new UserError(`This copy is the clone ${PACKAGE_DIR}, which could not be pulled:\n${pulled.stderr.trim()}`);
  const commit = await git.resolve("HEAD");
  if (commit === origin().commit) return undefined;
  say(`Building ${PACKAGE_DIR}`);
  await npm(PACKAGE_DIR, ["ci"], signal);
  return commit;
}

async function updatePackage(from: string | undefined, { say, signal }: Watcher): Promise<string | undefined> {
  const url = (from ?? origin().url)?.replace(/^git\+/, "");
  if (!url)
    throw new UserError("This copy does not know where it came from. Name its repository: gsd update --from <git URL>");
  const modules = dirname(PACKAGE_DIR);
  if (basename(modules) !== "node_modules" || basename(dirname(modules)) !== "lib") {
    throw new UserError(`${PACKAGE_DIR} is not a global npm install. Update it the way that you installed it.`);
  }
  using scratch = mkdtempDisposableSync(join(tmpdir(), "gsd-update-"));
  const folder = scratch.path;
  const cloned = await new Git(process.cwd()).attempt(["clone", "-q", "--", url, folder]);
  if (!cloned.ok)
    throw new UserError(`${url} could not be fetched. Name another with --from.\n${cloned.stderr.trim()}`);
  const commit = await new Git(folder).resolve("HEAD");
  if (commit === origin().commit) return undefined;
  if (JSON.parse(readText(join(folder, "package.json")) ?? "{}").name !== "gsd")
    throw new UserError(`${url} does not hold gsd.`);
  say(`Building ${url}`);
  const tarball = (await npm(folder, ["pack", "--silent"], signal)).split("\n").at(-1);
  await npm(folder, ["install", "--global", "--prefix", resolve(modules, "../.."), `./${tarball}`], signal);
  return commit;
}

/** The new commit, or undefined if this is the newest already. */
export function updateCopy(from: string | undefined, watcher: Watcher): Promise<string | undefined> {
  if (!existsSync(join(PACKAGE_DIR, ".git"))) return updatePackage(from, watcher);
  if (from) throw new UserError(`This copy is the clone ${PACKAGE_DIR}, and follows its own remote. Leave out --from.`);
  return updateClone(watcher);
}
