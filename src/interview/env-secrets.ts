/** Puts values that the user types into a file of settings, or into a host's. The model learns only their names. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, mkdirSync } from "node:fs";
import { basename, dirname, relative, resolve } from "node:path";
import { text as textOf } from "node:stream/consumers";
import { parseEnv } from "node:util";
import Type, { type Static } from "typebox";
import { replaceFile, setPreference } from "../config/edit.ts";
import { readText } from "../config/paths.ts";
import { loadPreferences } from "../config/preferences.ts";
import type { Dialogs } from "../core/dialog.ts";
import { printable } from "../core/text.ts";
import { Git } from "../git/git.ts";
import { isEnvFile } from "../guard/env-files.ts";
import { allowedEnvironment } from "../guard/environment.ts";
import { isWithin, locate } from "../guard/paths.ts";
import type { Secrets } from "../guard/secrets.ts";
import { findProgram } from "../tools/programs.ts";
import { say } from "./prompts.ts";

const HOST_LIMIT_MS = 120_000;

const maybeOneOf = <const T extends string>(...values: T[]) =>
  Type.Optional(Type.Unsafe<T>({ type: "string", enum: values }));
const wanted = Type.Object({
  key: Type.String({ pattern: "^[A-Za-z_]\\w*$" }),
  hint: Type.Optional(Type.String()),
  guidance: Type.Optional(Type.Array(Type.String())),
});
const schema = Type.Object({
  keys: Type.Array(wanted, { minItems: 1, maxItems: 10 }),
  destination: maybeOneOf("dotenv", "vercel", "convex"),
  envFilePath: Type.Optional(Type.String()),
  environment: maybeOneOf("development", "preview", "production"),
});

export const SECURE_ENV_COLLECT = { name: "secure_env_collect", description: say("tool-secure_env_collect"), schema };

interface Destination {
  name: string;
  /** What the user should know before typing. */
  caveat: string;
  holds?(key: string): boolean;
  /** Whether it took the value. */
  save(key: string, value: string): Promise<boolean>;
}

/** A form that a shell and a dotenv reader both take as exactly this value, if there is one. */
const writtenAs = (value: string): string | false | undefined =>
  [
    /^[\w@%+=:,./-]+$/.test(value) && value,
    !value.includes("'") && `'${value}'`,
    !/["$`\\]/.test(value) && `"${value}"`,
  ].find(Boolean);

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

/** This and `host` give a text where they cannot take secrets, which says why. */
async function envFile(root: string, given = ".env"): Promise<Destination | string> {
  const file = locate(given, root);
  const path = relative(root, file);
  const git = new Git(root);
  if (!isWithin(root, file) || !isEnvFile(basename(file)) || /\p{Cc}|^\.git\//u.test(path))
    return say("secrets-refused", { file: given, why: "it is not a .env file of this project" });
  if (await git.maybe(["ls-files", "--", `:(literal)${path}`]))
    return say("secrets-refused", { file: path, why: "git tracks it" });
  return {
    name: path,
    caveat: "which git ignores",
    holds: (key) => Boolean(parseEnv(readText(file) ?? "")[key]),
    async save(key, value) {
      const written = writtenAs(value);
      if (!written) return false;
      await keepPrivate(git, path);
      replaceFile(file, `${(readText(file) ?? "").replace(/[^\n]$/, "$&\n")}${key}=${written}\n`, 0o600);
      return true;
    },
  };
}

/** The host's own program gets each value on its standard input. */
async function host(
  root: string,
  dialog: Dialogs,
  name: "vercel" | "convex",
  environment = "development",
): Promise<Destination | string> {
  const refusal = (why: string): string => say("host-refused", { name, why });
  const program = findProgram(name, [root]);
  if (!program) return refusal("its program is neither among the project's dependencies nor on the PATH");
  if (name === "convex" && environment === "preview") return refusal("only development and production can be chosen");
  // It runs with no sandbox, and a project's own copy may have come from anyone.
  const detail = `To set secrets in ${name}, gsd will run ${program}`;
  const options = [{ label: "no" }, { label: "yes" }];
  if ((await dialog({ title: "Go on?", detail, options, isConfirmation: true })) !== "yes")
    return refusal("the user did not agree to run its program");
  const production = environment === "production" ? ["--prod"] : [];
  const [list, set, flags] =
    name === "vercel"
      ? [["ls", environment], "add", [environment, "--force", "--yes"]]
      : [["list", ...production], "set", production];
  /** Undefined where it worked, and otherwise what it complained of. */
  const run = async (words: string[], input = ""): Promise<string | undefined> => {
    const env = allowedEnvironment([`${name}_*`, "DO_NOT_TRACK"]);
    const child = spawn(program, ["env", ...words], {
      cwd: root,
      env,
      timeout: HOST_LIMIT_MS,
      stdio: ["pipe", "ignore", "pipe"],
    });
    // It may end without reading.
    child.stdin.on("error", () => undefined).end(input);
    const [[code], complaint] = await Promise.all([once(child, "exit"), textOf(child.stderr)]);
    return code === 0 ? undefined : printable(complaint).trim().slice(-1000);
  };
  // What it prints once it has a value may hold that value in any form. So a missing login is looked for first.
  const complaint = await run(list);
  if (complaint !== undefined) return refusal(`\`${name} env ${list.join(" ")}\` failed: ${complaint}`);
  return {
    name: `${name}'s ${environment} environment`,
    caveat: "in place of any value that it has there",
    save: async (key, value) => (await run([set, key, ...flags], value)) === undefined,
  };
}

export async function collectSecrets(
  root: string,
  secrets: Secrets,
  dialog: Dialogs,
  { keys, destination = "dotenv", envFilePath, environment }: Static<typeof schema>,
): Promise<string> {
  const place = await (destination === "dotenv"
    ? envFile(root, envFilePath)
    : host(root, dialog, destination, environment));
  if (typeof place === "string") return secrets.redact(place);
  const collect = async ({ key, hint, guidance = [] }: Static<typeof wanted>) => {
    if (place.holds?.(key)) return "present";
    const told = [hint, ...guidance, `It goes into ${place.name}, ${place.caveat}. The model does not see it.`];
    const value = (await dialog({ title: key, detail: told.filter(Boolean).join("\n"), secret: key }))?.trim();
    if (!value) return "missing";
    secrets.add(value, `the value of ${key}`);
    return (await place.save(key, value)) ? "saved" : "failed";
  };
  const outcomes = { saved: "", present: "", missing: "", failed: "" };
  for (const one of keys) {
    const outcome = await collect(one);
    outcomes[outcome] = [outcomes[outcome], one.key].filter(Boolean).join(", ");
  }
  return say("secrets-collected", { file: place.name, ...outcomes });
}
