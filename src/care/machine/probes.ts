/** What the machine says about projects, processes and containers. */
import { spawnSync } from "node:child_process";
import { existsSync, globSync, readFileSync, readlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { gsdHome } from "../../config/paths.ts";
import { unique } from "../../core/text.ts";
import { ownerMark } from "../../guard/owner.ts";

const PROBE_MS = 20_000;
const EXITED_MS = 20 * 60_000;

/** What a program prints, or undefined where it is missing or fails. */
export function outputOf(program: string, ...args: string[]): string | undefined {
  const { status, stdout } = spawnSync(program, args, { encoding: "utf8", timeout: PROBE_MS, maxBuffer: 1 << 28 });
  return status === 0 ? stdout.trim() : undefined;
}

/** The git folder of the repository at `cwd`, and of each that has a worktree under `GSD_HOME`. */
export function knownRepositories(cwd: string): string[] {
  const links = globSync(["{worktrees,side-worktrees}/*/*/.git", "{lanes/worktrees,trains}/*/.git"], {
    cwd: gsdHome(),
  });
  const folders = [cwd, ...links.map((link) => dirname(join(gsdHome(), link)))];
  const commonDirOf = (folder: string): string | undefined =>
    outputOf("git", "-C", folder, "rev-parse", "--path-format=absolute", "--git-common-dir");
  return unique(folders.flatMap((folder) => commonDirOf(folder) ?? []));
}

/** The state folders of those repositories' projects. */
export const knownStates = (cwd: string): string[] =>
  knownRepositories(cwd).flatMap((commonDir) =>
    globSync(["gsd", "gsd/folders/*"], { cwd: commonDir }).map((name) => join(commonDir, name)),
  );

/** Reads something of each process in /proc. Those that have ended or are not the user's are left out. */
const ofProcesses = <T>(read: (pid: number) => T[], pids = globSync("[0-9]*", { cwd: "/proc" }).map(Number)): T[] =>
  pids.flatMap((pid) => {
    try {
      return read(pid);
    } catch {
      return [];
    }
  });

/** Commands of a session under this `GSD_HOME` whose gsd is gone. Only Linux shows them. */
export function orphans(among?: number[]): { pid: number; name: string }[] {
  const mark = new RegExp(`(?:^|\0)GSD_OWNER=${ownerMark()}(\\d+)\0`);
  return ofProcesses((pid) => {
    const owner = mark.exec(readFileSync(`/proc/${pid}/environ`, "latin1"))?.[1];
    const isOrphan = owner && pid !== process.pid && !existsSync(`/proc/${owner}`);
    return isOrphan ? [{ pid, name: readFileSync(`/proc/${pid}/comm`, "utf8").trim() }] : [];
  }, among);
}

/** The folders that the user's processes are in, or undefined where that cannot be told. */
export const foldersInUse = (): string[] | undefined =>
  existsSync("/proc/self/cwd")
    ? ofProcesses((pid) => [readlinkSync(`/proc/${pid}/cwd`)])
    : (outputOf("lsof", "-a", "-d", "cwd", "-u", `${process.getuid?.()}`, "-Fn")?.match(/(?<=^n).+/gm) ?? undefined);

interface Container {
  Id: string;
  Name: string;
  Image: string;
  State: { FinishedAt: string };
  Config: { Labels: Record<string, string> | null };
}

/** The details of what `docker <listing>` lists. Undefined where Docker is missing, fails or is on another machine. */
export function dockerDetails<T>(kind: "container" | "image", ...listing: string[]): T[] | undefined {
  const host =
    process.env.DOCKER_HOST || outputOf("docker", "context", "inspect", "--format", "{{.Endpoints.docker.Host}}");
  const ids = host?.startsWith("unix://") ? outputOf("docker", ...listing) : undefined;
  const details = ids && outputOf("docker", kind, "inspect", ...unique(ids.split("\n")));
  return details === undefined ? undefined : JSON.parse(details || "[]");
}

export const containers = (...filter: string[]): Container[] | undefined =>
  dockerDetails("container", "ps", "-aq", ...filter);

/** Those of a Docker on this machine that exited a while ago. Any may hold data, unless a label says otherwise. */
export function exitedContainers(labels: string[]): { id: string; name: string; isDisposable: boolean }[] {
  return (containers("--filter", "status=exited") ?? [])
    .filter(({ State }) => Date.now() - Date.parse(State.FinishedAt) > EXITED_MS)
    .map(({ Id, Name, Config }) => ({
      id: Id,
      name: Name.replace(/^\//, ""),
      isDisposable: Object.entries(Config.Labels ?? {}).some((label) => labels.includes(label.join("="))),
    }));
}
