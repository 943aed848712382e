/** Turns a worktree's files into a commit, past the secret scan and the user's hooks. */
import { accessSync, constants } from "node:fs";
import { join } from "node:path";
import { quote } from "shell-quote";
import { digest } from "../core/test-output.ts";
import { type Git, gitEnvironment } from "../git/git.ts";
import { addedLines, type Repository } from "../git/repository.ts";
import type { Worktree } from "../git/worktree.ts";
import { isSecretName } from "../guard/environment.ts";
import { MASK, type Secrets } from "../guard/secrets.ts";
import type { Run } from "./run.ts";

const HOOKS = ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];

export interface Objection {
  path: string;
  text: string;
  isSecret: boolean;
}

/** What the added lines hold that must never be committed. No objection repeats a secret. */
export async function objectionsTo(secrets: Secrets, git: Git, from: string, to: string): Promise<Objection[]> {
  const objections: Objection[] = [];
  for (const { path, lines } of await addedLines(git, from, to)) {
    const text = lines.map((line) => line.text).join("\n");
    const object = (index: number, what: string, isSecret: boolean): void => {
      const line = lines[text.slice(0, index).split("\n").length - 1]?.number;
      if (index >= 0) objections.push({ path, text: `${path}:${line} holds ${what}`, isSecret });
    };
    const [secret] = await secrets.find(text, path);
    if (secret) object(secret.index, secret.what, true);
    object(text.indexOf(MASK), "the mask of a secret", false);
    object(text.search(/^(<{7}|>{7}) /m), "a conflict marker", false);
  }
  return objections;
}

const hookFolders = new WeakMap<Repository, Promise<string>>();

/** The hooks as the user's own checkout finds them, if it has any for commits. */
async function hooksOf(repository: Repository): Promise<string | undefined> {
  const lookUp = async (): Promise<string> => {
    const configured = await repository.maybe(["config", "--type=path", "--get-all", "core.hooksPath"]);
    // The last value is the one with which the engine turns hooks off for its own moves.
    const path = configured?.split("\n").at(-2) ?? join(repository.project.commonDir, "hooks");
    return join(/^([/\\]|\w:)/.test(path) ? "" : repository.cwd, path);
  };
  hookFolders.set(repository, hookFolders.get(repository) ?? lookUp());
  const folder = (await hookFolders.get(repository)) ?? "";
  const isActive = (hook: string): boolean => {
    try {
      accessSync(join(folder, hook), constants.X_OK);
      return true;
    } catch {
      return false;
    }
  };
  return HOOKS.some(isActive) ? folder : undefined;
}

export const hasHooks = async (repository: Repository): Promise<boolean> => (await hooksOf(repository)) !== undefined;

export type Hooked = { tree: string; message: string } | { refusal: string };

/** Commits what is staged through the hooks, which may change the files and the message. One that reformats and fails gets a second go. */
export async function throughHooks(run: Run, worktree: Worktree, tree: string, message: string): Promise<Hooked> {
  const folder = await hooksOf(run.repository);
  if (!folder) return { tree, message };
  const gitVariables = Object.entries(gitEnvironment()).filter(
    ([name]) => /^(GIT_|EMAIL$)/.test(name) && !isSecretName(name),
  );
  const env = { ...Object.fromEntries(gitVariables), GSD_MESSAGE: message } as Record<string, string>;
  const command = `printf %s "$GSD_MESSAGE" | git -c core.hooksPath=${quote([folder])} commit -q --no-gpg-sign --allow-empty --cleanup=whitespace -F -`;
  let outcome = await run.commands.once(worktree.cwd, command, "user", run.signal, env);
  if (outcome.code !== 0 && (await worktree.list(["ls-files", "-z", "-m"])).length > 0) {
    await worktree.run(["add", "-u"]);
    outcome = await run.commands.once(worktree.cwd, command, "user", run.signal, env);
  }
  if (outcome.code !== 0)
    return { refusal: digest(outcome.output, 3000) || `It ended with no output (${outcome.ended}).` };
  return { tree: await worktree.treeOf("HEAD"), message: await worktree.messageOf("HEAD") };
}
