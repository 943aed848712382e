import { statSync } from "node:fs";
import { join } from "node:path";
import { Accounts } from "../../../agent/accounts.ts";
import { agentDir } from "../../../config/paths.ts";
import { TOOL_KEY_NAMES, TOOL_KEYS, type ToolKeyName, testToolKey, toolKey } from "../../../config/tool-keys.ts";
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
  const tools = TOOL_KEY_NAMES.map((name) => {
    const [{ purpose, variable }, source] = [TOOL_KEYS[name], toolKey(name)?.source];
    return { name, purpose, source: source === "environment" ? variable : source };
  });
  return [...providers.filter(({ name }) => !(name in TOOL_KEYS)), ...tools];
}

async function tested(accounts: Accounts, key: Key): Promise<Key> {
  const tool = key.name in TOOL_KEYS && toolKey(key.name as ToolKeyName);
  const result = tool && (await testToolKey(key.name as ToolKeyName, tool.key));
  const problem = result ? (result.status === "valid" ? undefined : result.detail) : await accounts.test(key.name);
  const shown = problem && clip(oneLine(await new Secrets(process.env).redact(problem)), 120);
  return { ...key, works: !problem, problem: shown };
}

async function store(accounts: Accounts, name: string, context: Context): Promise<boolean> {
  const { dialog, say, isAttended, readInput } = context;
  if (isAttended && !(name in TOOL_KEYS)) return accounts.login(name, "api_key", dialog, say);
  const key = (isAttended ? await dialog({ title: `The key for ${name}`, secret: name }) : await readInput())?.trim();
  if (!key && !isAttended) throw new UserError(`Give the key on standard input: gsd keys add ${name} < key.txt`);
  if (key) await accounts.storeKey(name, key);
  return Boolean(key);
}

async function remove(accounts: Accounts, { name, source }: Key, { confirm }: Context): Promise<string> {
  if (!(await accounts.stored()).includes(name)) {
    throw new UserError(`No key is stored for ${name}${source ? `; it comes from ${source}` : ""}.`);
  }
  await confirm(`This deletes the stored key or login for ${name}.`);
  await accounts.logout(name);
  return `Removed the key for ${name}.`;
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
    if (action === "doctor") {
      const stored = await accounts.stored();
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
    if (action === "remove") return { keys: [], message: await remove(accounts, named, context) };
    const isStored = await store(accounts, named.name, context);
    return { keys: [], message: isStored ? `Stored the key for ${named.name}.` : "Nothing was changed." };
  },
  render({ keys: shown, message }) {
    const rows = shown.map((key) => [
      key.name,
      key.source ?? "not set",
      key.problem ?? (key.works ? "works" : key.purpose),
    ]);
    return message ?? (table(rows) || "No key is set. Add one with `gsd setup`.");
  },
  exitCode: ({ keys: shown }) => (shown.some(({ problem }) => problem) ? EXIT.error : EXIT.done),
});
