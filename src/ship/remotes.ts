/** The git remotes: the one that is pushed to, the one that pull requests are for, and their branches. */
import { UserError } from "../core/stops.ts";
import { clip, indent, printable } from "../core/text.ts";
import { Git } from "../git/git.ts";
import type { Repository } from "../git/repository.ts";
import type { RunHooks } from "../hooks/run-hooks.ts";
import type { Store } from "../store/store.ts";
import { hostedRemotes, type Sender } from "./github.ts";

const STALLS = ["http.lowSpeedLimit=1", "http.lowSpeedTime=120"];

/** The part of a workshop that shipping uses. */
export interface Dock extends Sender {
  store: Store;
  repository: Repository;
  hooks: RunHooks;
}

export class Remote {
  readonly name: string;
  private readonly dock: Dock;

  constructor(dock: Dock, name = dock.preferences["git.remote"]) {
    this.dock = dock;
    this.name = name;
  }

  /** The one at `github.repo`, which in a fork is not the one that is pushed to. That stands in where there is none. */
  static async upstream(dock: Dock): Promise<Remote> {
    const { "github.repo": wanted, "git.remote": own } = dock.preferences;
    const remotes = wanted ? [...(await hostedRemotes(dock.project.root))] : [];
    const names = remotes.filter(([, { repo }]) => repo.toLowerCase() === wanted?.toLowerCase()).map(([name]) => name);
    return new Remote(dock, names.includes(own) ? own : names[0]);
  }

  async run(command: string[], rest: string[], config: string[] = []): Promise<string> {
    const { repository, secrets } = this.dock;
    // Only a name that the user gave to git counts, as anyone who can commit can write the preferences.
    if (!(await repository.run(["remote"])).split("\n").includes(this.name)) {
      throw new UserError(`There is no remote ${this.name}. Add it with \`git remote add\`, or set git.remote.`);
    }
    const git = new Git(repository.cwd, [...STALLS, ...config]);
    const { ok, stdout, stderr } = await git.attempt([...command, this.name, ...rest]);
    if (ok) return stdout.toString();
    const said = await secrets.redact(printable(stderr.replace(/^hint:.*\n/gm, "").trim()));
    throw new UserError(`\`git ${command[0]} ${this.name}\` failed:\n${indent(clip(said, 1500))}`);
  }

  fetch(ref: string): Promise<string> {
    return this.run(["fetch", "-q", "--no-write-fetch-head"], [ref]);
  }

  async tip(branch: string): Promise<string | undefined> {
    const lines = (await this.run(["ls-remote"], [`refs/heads/${branch}`])).split("\n");
    return lines.find((line) => line.endsWith(`\trefs/heads/${branch}`))?.split("\t")[0];
  }

  async defaultBranch(): Promise<string | undefined> {
    return /^ref: refs\/heads\/(\S+)/.exec(await this.run(["ls-remote", "--symref"], ["HEAD"]))?.[1];
  }
}

const setBase = ({ preferences }: Dock): string | undefined =>
  preferences["git.pr_target_branch"] ?? preferences["git.main_branch"];

/** The branch that pull requests are for. */
export async function baseBranch(dock: Dock, preferred?: string): Promise<string> {
  const upstream = await Remote.upstream(dock);
  const base =
    setBase(dock) ?? (preferred && (await upstream.tip(preferred)) ? preferred : await upstream.defaultBranch());
  if (!base) throw new UserError("The remote has no default branch. Push one, or set git.pr_target_branch.");
  return base;
}

/** The same with no network: `base` as git knows it here, such as `origin/main`, and `target` as the remote does. */
export async function localBase(dock: Dock, named = setBase(dock)): Promise<{ base: string; target: string }> {
  const { repository: git } = dock;
  const { name: remote } = await Remote.upstream(dock);
  const names = named
    ? [named]
    : ["HEAD", "main", "master", (await git.maybe(["config", "init.defaultBranch"])) ?? "trunk"];
  for (const name of [...names.map((each) => `${remote}/${each}`), ...names.filter((each) => each !== "HEAD")]) {
    const ref = await git.maybe(["rev-parse", "-q", "--verify", "--symbolic-full-name", "--end-of-options", name]);
    if (ref) return { base: ref.replace(/^refs\/\w+\//, ""), target: ref.replace(/^refs\/(remotes\/[^/]+|\w+)\//, "") };
  }
  throw new UserError(`There is no branch ${named ?? "main"} to start from. Name one with --base.`);
}
