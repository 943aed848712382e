/** Turns a worktree's files into a commit, past the secret scan and the user's hooks. */
import { accessSync, constants, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { quote } from "shell-quote";
import { digest } from "../core/test-output.ts";
import { type Git, gitEnvironment } from "../git/git.ts";
import { addedLines, type Repository } from "../git/repository.ts";
import type { Worktree } from "../git/worktree.ts";
import { isSecretName } from "../guard/environment.ts";
import { MASK, type Secrets } from "../guard/secrets.ts";
import type { Workshop } from "./workshop.ts";

/** `post-commit` is left out: most of these commits never reach a branch. */
const HOOKS = ["pre-commit", "prepare-commit-msg", "commit-msg"];

export interface Objection {
  path: string;
  text: string;
  isMarker?: boolean;
}

/** What the added lines hold that must never be committed. No objection repeats a secret. */
export async function objectionsTo(secrets: Secrets, git: Git, from: string, to: string): Promise<Objection[]> {
  const objections: Objection[] = [];
  for (const { path, lines } of await addedLines(git, from, to)) {
    const text = lines.map((line) => line.text).join("\n");
    const object = (index: number, what: string, isMarker = false): void => {
      const line = lines[text.slice(0, index).split("\n").length - 1]?.number;
      if (index >= 0) objections.push({ path, text: `${path}:${line} holds ${what}`, isMarker });
    };
    const [secret] = await secrets.find(text, path);
    if (secret) object(secret.index, secret.what);
    object(text.indexOf(MASK), "the mask of a secret");
    object(text.search(/^(<{7}|>{7}) /m), "a conflict marker", true);
  }
  return objections;
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** A folder that hands on to the commit hooks which the user's own checkout would run, if there are any. */
async function collectHooks(repository: Repository): Promise<string | undefined> {
  const own = await repository.hooksFolder();
  const active = HOOKS.filter((hook) => isExecutable(join(own, hook)));
  if (active.length === 0) return undefined;
  const folder = join(repository.project.stateDir, "hooks");
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  for (const hook of active) {
    writeFileSync(join(folder, hook), `#!/bin/sh\nexec ${quote([join(own, hook)])} "$@"\n`, { mode: 0o755 });
  }
  return folder;
}

const hookFolders = new WeakMap<Repository, Promise<string | undefined>>();

function hooksOf(repository: Repository): Promise<string | undefined> {
  const folder = hookFolders.get(repository) ?? collectHooks(repository);
  hookFolders.set(repository, folder);
  return folder;
}

export const hasHooks = async ({ repository, hooks }: Pick<Workshop, "repository" | "hooks">): Promise<boolean> =>
  hooks.dispatcher.has("PreCommit") || (await hooksOf(repository)) !== undefined;

export type Hooked = { tree: string; message: string } | { refusal: string };

/**
 * Commits what is staged through the hooks, which may change the files and the message. One that reformats and fails
 * gets a second go.
 */
export async function throughHooks(run: Workshop, worktree: Worktree, tree: string, given: string): Promise<Hooked> {
  const asked = await run.hooks.preCommit(worktree, tree, given);
  if ("refusal" in asked) return asked;
  const { message } = asked;
  const folder = await hooksOf(run.repository);
  if (!folder || tree === (await worktree.treeOf("HEAD"))) return { tree, message };
  const gitVariables = Object.entries(gitEnvironment()).filter(
    ([name]) => /^(GIT_|EMAIL$)/.test(name) && !isSecretName(name),
  );
  const env = { ...Object.fromEntries(gitVariables), GSD_MESSAGE: message } as Record<string, string>;
  const command = `printf %s "$GSD_MESSAGE" | git -c core.hooksPath=${quote([folder])} commit -q --no-gpg-sign --allow-empty --cleanup=whitespace -F -`;
  let outcome = await run.commands.once(worktree.cwd, command, "hooks", run.signal, env);
  if (outcome.code !== 0 && (await worktree.list(["ls-files", "-z", "-m"])).length > 0) {
    await worktree.run(["add", "-u"]);
    outcome = await run.commands.once(worktree.cwd, command, "hooks", run.signal, env);
  }
  if (outcome.code !== 0) {
    return { refusal: digest(outcome.output, 3000) || `It ended with no output (${outcome.ended}).` };
  }
  return { tree: await worktree.treeOf("HEAD"), message: await worktree.messageOf("HEAD") };
}
