import { statSync } from "node:fs";
import { join } from "node:path";
import { Accounts } from "../../../agent/accounts.ts";
import { agentDir } from "../../../config/paths.ts";
import { TOOL_KEYS, type ToolKeyName, testToolKey, toolKey } from "../../../config/tool-keys.ts";
import { EXIT, UserError } from "../../../core/stops.ts";
import { clip, oneLine, table } from "../../../core/text.ts";
import { Secrets } from "../../../guard/secrets.ts";
import { didYouMean } from "../../arguments.ts";
import { type Context, handler } from "../../command.ts";

/** A key is only ever named. Its value is never shown. */
interface Key {
  name: string;
  purpose: string;
  source: string | undefined;
  problem?: string;
  works?: boolean;
}

type Args = { action?: "list" | "add" | "rotate" | "remove" | "test" | "doctor"; name?: string };

function keysOf(accounts: Accounts): Key[] {
  const providers = accounts.providers().map(({ id, source }) => ({ name: id, purpose: "models", source }));
  const tools = (Object.keys(TOOL_KEYS) as ToolKeyName[]).map((name) => {
    const source = toolKey(name)?.source;
    return {
      name,
      purpose: TOOL_KEYS[name].purpose,
      source: source === "environment" ? TOOL_KEYS[name].variable : source,
    };
  });
  return [...providers.filter(({ name }) => !(name in TOOL_KEYS)), ...tools];
}

async function tested(accounts: Accounts, key: Key): Promise<Key> {
  const tool = key.name in TOOL_KEYS && toolKey(key.name as ToolKeyName);
  const result = tool && (await testToolKey(key.name as ToolKeyName, tool.key));
  const problem = result ? (result.status === "valid" ? undefined : result.detail) : await accounts.test(key.name);
  return {
    ...key,
    works: !problem,
    problem: problem && clip(oneLine(await new Secrets(process.env).redact(problem)), 120),
  };
}

async function store(
  accounts: Accounts,
  { name }: Key,
  { dialog, say, isAttended, readInput }: Context,
): Promise<boolean> {
  if (isAttended && !(name in TOOL_KEYS)) return accounts.login(name, "api_key", dialog, say);
  const key = (isAttended ? await dialog({ title: `The key for ${name}`, secret: name }) : await readInput())?.trim();
  if (!key && !isAttended) throw new UserError(`Give the key on standard input: gsd keys add ${name} < key.txt`);
  if (key) await accounts.storeKey(name, key);
  return Boolean(key);
}

export const keys = handler({
  async run({ action = "list", name }: Args, context: Context): Promise<{ keys: Key[]; message?: string }> {
    const accounts = await Accounts.open();
    const all = keysOf(accounts);
    const named = all.find((key) => key.name === name?.toLowerCase());
    const names = all.map((key) => key.name);
    if (name && !named) throw new UserError(`There is no provider or tool "${name}".${didYouMean(name, names)}`);
    const present = all.filter((key) => key.source && (!named || key === named));
    if (action === "list") return { keys: named ? [named] : all.filter((key) => key.source || key.name in TOOL_KEYS) };
    if (action === "test" && named && !named.source)
      throw new UserError(`${named.name} has no key. Add one: gsd keys add ${named.name}`);
    if (action === "test") return { keys: await Promise.all(present.map((key) => tested(accounts, key))) };
    const stored = await accounts.stored();
    if (action === "doctor") {
      const file = join(agentDir(), "auth.json");
      const isExposed = ((statSync(file, { throwIfNoEntry: false })?.mode ?? 0) & 0o077) !== 0;
      const problemOf = (key: Key): string | undefined => {
        if (!stored.includes(key.name)) return undefined;
        if (isExposed) return `others can read it: chmod 600 ${file}`;
        return key.source === "auth.json" ? undefined : `${key.source} hides the stored key`;
      };
      return { keys: present.map((key) => ({ ...key, problem: problemOf(key) })) };
    }
    if (!named) throw new UserError(`Name the provider or tool: gsd keys ${action} <name>`);
    if (action !== "remove")
      return {
        keys: [],
        message: (await store(accounts, named, context)) ? `Stored the key for ${named.name}.` : "Nothing was changed.",
      };
    if (!stored.includes(named.name))
      throw new UserError(
        `No key is stored for ${named.name}${named.source ? `; it comes from ${named.source}` : ""}.`,
      );
    await context.confirm(`This deletes the stored key or login for ${named.name}.`);
    await accounts.logout(named.name);
    return { keys: [], message: `Removed the key for ${named.name}.` };
  },
  render: ({ keys: shown, message }) =>
    message ??
    (table(
      shown.map(({ name, source, purpose, problem, works }) => [
        name,
        source ?? "not set",
        problem ?? (works ? "works" : purpose),
      ]),
    ) ||
      "No key is set. Add one with `gsd setup`."),
  exitCode: ({ keys: shown }) => (shown.some(({ problem }) => problem) ? EXIT.error : EXIT.done),
});
