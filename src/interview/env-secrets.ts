/** Puts values that the user types into a file of settings. The model learns only their names. */
import { appendFileSync, mkdirSync } from "node:fs";
import { basename, dirname, relative, resolve } from "node:path";
import { parseEnv } from "node:util";
import Type, { type Static } from "typebox";
import { replaceFile, setPreference } from "../config/edit.ts";
import { readText } from "../config/paths.ts";
import { loadPreferences } from "../config/preferences.ts";
import type { Dialogs } from "../core/dialog.ts";
import { Git } from "../git/git.ts";
import { isEnvFile } from "../guard/env-files.ts";
import { isWithin, locate } from "../guard/paths.ts";
import type { Secrets } from "../guard/secrets.ts";
import { say } from "./prompts.ts";

const schema = Type.Object({
  keys: Type.Array(
    Type.Object({ key: Type.String({ pattern: "^[A-Za-z_]\\w*$" }), hint: Type.Optional(Type.String()) }),
    { minItems: 1, maxItems: 10 },
  ),
  envFilePath: Type.Optional(Type.String()),
});

export const SECURE_ENV_COLLECT = { name: "secure_env_collect", description: say("tool-secure_env_collect"), schema };

/** A line that a shell and a dotenv reader both take as exactly this value, if there is one. */
function lineOf(name: string, value: string): string | undefined {
  const forms = [
    /^[\w@%+=:,./-]+$/.test(value) && value,
    !value.includes("'") && `'${value}'`,
    !/["$`\\]/.test(value) && `"${value}"`,
  ];
  const form = forms.find(Boolean);
  return form ? `${name}=${form}\n` : undefined;
}

/** Has git ignore the file in this clone, and the engine copy it into worktrees. */
async function keepPrivate(git: Git, path: string): Promise<void> {
  const exclude = await git.maybe(["rev-parse", "--git-path", "info/exclude"]);
  if (exclude === undefined) return;
  if (!(await git.attempt(["check-ignore", "-q", "--", path])).ok) {
    const prefix = await git.run(["rev-parse", "--show-prefix"]);
    mkdirSync(dirname(resolve(git.cwd, exclude)), { recursive: true });
    appendFileSync(resolve(git.cwd, exclude), `\n/${(prefix + path).replace(/[*?[\\]/g, "\\$&")}\n`);
  }
  const included = loadPreferences(git.cwd).values["git.worktree_include"];
  if (!included.includes(path)) setPreference({ root: git.cwd }, "git.worktree_include", [...included, path]);
}

export async function collectSecrets(
  root: string,
  secrets: Secrets,
  dialog: Dialogs,
  { keys, envFilePath = ".env" }: Static<typeof schema>,
): Promise<string> {
  const file = locate(envFilePath, root);
  const path = relative(root, file);
  const git = new Git(root);
  if (!isWithin(root, file) || !isEnvFile(basename(file)) || /\p{Cc}|^\.git\//u.test(path)) {
    return say("secrets-refused", { file: envFilePath, why: "it is not a .env file of this project" });
  }
  if (await git.maybe(["ls-files", "--", `:(literal)${path}`]))
    return say("secrets-refused", { file: path, why: "git tracks it" });
  const outcome = { saved: [] as string[], present: [] as string[], missing: [] as string[] };
  for (const { key, hint } of keys) {
    const text = readText(file) ?? "";
    if (parseEnv(text)[key]) {
      outcome.present.push(key);
      continue;
    }
    const detail = [hint, `It goes into ${path}, which git ignores. The model does not see it.`]
      .filter(Boolean)
      .join("\n");
    const value = (await dialog({ title: key, detail, secret: key }))?.trim();
    const line = value && lineOf(key, value);
    outcome[line ? "saved" : "missing"].push(key);
    if (!line) continue;
    secrets.add(value, `the value of ${key}`);
    await keepPrivate(git, path);
    replaceFile(file, text.replace(/[^\n]$/, "$&\n") + line, 0o600);
  }
  const { saved, present, missing } = outcome;
  return say("secrets-collected", {
    file: path,
    saved: saved.join(", "),
    present: present.join(", "),
    missing: missing.join(", "),
  });
}
