/** Copies the current branch without its changes to plan files. The checkout is not touched. */
import { UserError } from "../core/stops.ts";
import { unique } from "../core/text.ts";
import { type Dock, localBase } from "./remotes.ts";

const PLANS = [".gsd", ".planning"];
const IDENTITY = ["AUTHOR", "COMMITTER"].flatMap((who) =>
  ["NAME", "EMAIL", "DATE"].map((part) => `GIT_${who}_${part}`),
);
const FORMAT = "--format=%H%n%P%n%an%n%ae%n%aI%n%cn%n%ce%n%cI%n%B";
const LOG = ["log", "-z", "--reverse", "--topo-order", "--no-show-signature", FORMAT];

export interface CleanBranch {
  branch: string;
  base: string;
  kept: string[];
  /** Subjects of the commits that changed nothing but plans. */
  dropped: string[];
}

export async function prBranch(
  dock: Dock,
  asked: { name?: string; base?: string; dryRun?: boolean },
): Promise<CleanBranch> {
  const { repository: git, store } = dock;
  const source = await git.currentBranch();
  if (!source) throw new UserError("HEAD is detached. Switch to the branch that is to be copied.");
  const branch = asked.name ?? `pr/${source}`;
  const { base } = await localBase(dock, asked.base);
  const result: CleanBranch = { branch, base, kept: [], dropped: [] };
  const ref = `refs/heads/${branch}`;
  if (!(await git.attempt(["check-ref-format", ref])).ok) throw new UserError(`"${branch}" cannot name a branch.`);
  const log = await git.list([...LOG, `${base}..HEAD`, "--"]);
  const signs = (await git.maybe(["config", "--bool", "commit.gpgsign"])) === "true" && !asked.dryRun;
  // A signature differs each time, so copies are remembered.
  const key = `pr-branch ${branch}`;
  const made = store.fact<Record<string, string>>(key) ?? {};
  const copies = new Map<string, string>();
  let tip = "";
  for (const entry of log) {
    const [id = "", olds = "", ...rest] = entry.split("\n");
    const env = Object.fromEntries(IDENTITY.map((name) => [name, rest.shift()]));
    const parents = unique(olds.split(" ").flatMap((old) => copies.get(old) ?? (old || [])));
    const fork = await git.maybe(["merge-base", id, base]);
    if (!fork) throw new UserError(`${source} holds history that is not related to ${base}. Name another with --base.`);
    const grafts = await Promise.all(
      PLANS.map(async (path) => [path, { tree: await git.resolve(`${fork}:./${path}`) }] as const),
    );
    const tree = await git.treeWith(id, new Map(), new Map(grafts));
    const [first = fork] = parents;
    const isEmpty = parents.length === 1 && tree === (await git.treeOf(first));
    const args = ["commit-tree", signs ? "-S" : "--no-gpg-sign", ...parents.flatMap((parent) => ["-p", parent]), tree];
    const what = [id, tree, ...parents].join(" ");
    const known = made[what] && (await git.resolve(`${made[what]}^{commit}`));
    tip = isEmpty ? first : known || (await git.run(args, { env, input: rest.join("\n") }));
    if (!isEmpty) made[what] = tip;
    copies.set(id, tip);
    result[isEmpty ? "dropped" : "kept"].push(rest[0] ?? "");
  }
  if (result.kept.length === 0)
    throw new UserError(`${source} has no commit beyond ${base} that changes more than plans.`);
  const old = await git.branchTip(branch);
  if (asked.dryRun || old === tip) return result;
  if (old && (!Object.values(made).includes(old) || (await git.checkouts()).some((each) => each.branch === branch))) {
    throw new UserError(`${branch} is checked out, or has commits that gsd did not make. Choose another with --name.`);
  }
  store.setFact(key, made);
  await git.run(["update-ref", ref, tip, old ?? ""]);
  return result;
}
