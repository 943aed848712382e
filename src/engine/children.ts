/** What the `workspace` preferences mean for a run. */
import { existsSync, globSync, readdirSync } from "node:fs";
import { dirname, join, posix } from "node:path";
import { quote } from "shell-quote";
import { filesPrompt } from "../agent/files-prompts.ts";
import { discover, type Toolchain } from "../checks/discover.ts";
import type { Preferences } from "../config/settings/table.ts";
import type { ChildRepository, Milestone } from "../core/model.ts";
import { isOutside } from "../core/plan.ts";
import { UserError } from "../core/stops.ts";
import { childAt, joinChildren } from "../git/children.ts";
import type { Workshop } from "./workshop.ts";

type Member = NonNullable<Preferences["workspace.repositories"]>[string];
type Site = Pick<Workshop, "preferences" | "project">;

export const isWorkspace = (preferences: Preferences): boolean =>
  preferences["workspace.mode"] === "parent" || Object.keys(preferences["workspace.repositories"] ?? {}).length > 0;

/** Those that are declared. A parent that declares none has the repositories directly below it. */
function membersOf({ preferences, project }: Site): Member[] {
  if (!isWorkspace(preferences)) return [];
  const declared = Object.values(preferences["workspace.repositories"] ?? {});
  if (declared.length === 0)
    return globSync("*/.git", { cwd: project.root })
      .sort()
      .map((path) => ({ path: dirname(path) }));
  return declared.map((member) => {
    const path = posix.normalize(member.path.replaceAll("\\", "/")).replace(/\/$/, "");
    if (isOutside(path))
      throw new UserError(
        `workspace.repositories: ${member.path} must be a folder inside the project, given relative to it.`,
      );
    if (!existsSync(join(project.root, path))) {
      throw new UserError(
        `workspace.repositories: there is no folder ${path}. Clone it there, or take it out of the preferences.`,
      );
    }
    return { ...member, path };
  });
}

export const memberPaths = (site: Site): string[] => membersOf(site).map(({ path }) => path);

function inFolder(path: string, command: string): string {
  const tools = /python|pytest|ruff|mypy/.test(command) ? 'PATH="$PWD/.venv/bin:$PATH" && ' : "";
  const body = /[;#\n]|\|\||[^&]&(?!&)/.test(command) ? `{\n${command}\n}` : command;
  return path === "." ? command : `(cd ${quote([path.replace(/^-/, "./-")])} && ${tools}${body})`;
}

/** The set-up and checks of the tree in `dir`: the preferences', else what is discovered, and then each member's. */
export function toolchainOf(site: Site, dir: string): Toolchain {
  const own = discover(dir);
  const configured = site.preferences.verification_commands;
  const members = membersOf(site).filter(
    ({ path }) => existsSync(join(dir, path)) && readdirSync(join(dir, path)).length > 0,
  );
  const inner = members.map(({ path, verification }) => {
    const { setup, checks } = path === "." ? { setup: undefined, checks: [] } : discover(join(dir, path));
    return {
      setup: setup && inFolder(path, setup),
      checks: (verification ?? checks).map((check) => inFolder(path, check)),
    };
  });
  return {
    setup: [own, ...inner].flatMap(({ setup }) => setup ?? []).join(" && ") || undefined,
    checks: [...(configured.length > 0 ? configured : own.checks), ...inner.flatMap(({ checks }) => checks)],
  };
}

/** Where a new milestone starts, given the tip of its target. A member that is a plain folder only brings its checks. */
export async function startAt(
  workshop: Workshop,
  tip: string,
): Promise<Pick<Milestone, "start" | "tip" | "children" | "guidance">> {
  const members = membersOf(workshop).filter(({ path }) => path !== ".");
  const children: ChildRepository[] = [];
  for (const { path, commit_policy } of members) {
    const child = childAt(workshop.repository, path);
    const branch = await child?.currentBranch();
    if (child && !branch)
      throw new UserError(`HEAD is detached in ${path}. Run \`git -C ${path} switch <branch>\` first.`);
    if (branch) children.push({ path, branch, isUncommitted: commit_policy === "skip" });
  }
  const repositories = members.map(({ path, role }) => `${path}/${role ? ` (${role})` : ""}`).join(", ");
  const guidance = members.length > 0 ? [filesPrompt("workspace", { repositories })] : [];
  if (children.length === 0) return { start: tip, tip, guidance };
  const start = await joinChildren(workshop.repository, tip, children);
  return { start, tip: start, children, guidance };
}

/** The newest commit of what a milestone is delivered to. */
export async function newestOf({ repository }: Workshop, { target, children }: Milestone): Promise<string | undefined> {
  const tip = await repository.branchTip(target);
  return tip && children ? joinChildren(repository, tip, children) : tip;
}
