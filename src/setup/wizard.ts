/** The first run: a provider, a model and tool keys. Escape skips a step. */
import { Accounts, type ModelEntry } from "../agent/accounts.ts";
import { TOOL_KEY_NAMES, TOOL_KEYS, toolKey } from "../config/tool-keys.ts";
import type { Dialogs } from "../core/dialog.ts";
import { UserError } from "../core/stops.ts";
import { listed, messageOf, tokenCount } from "../core/text.ts";
import { addServer, importPiLogins, markWizardSeen, piLogins } from "./agent-files.ts";

interface Guide {
  dialog: Dialogs;
  say(text: string): void;
}

const SERVER_MS = 5000;
const SERVERS = {
  ollama: { title: "Ollama", port: 11434, advice: "Start it with `ollama serve`, and get a model with `ollama pull`." },
  "llama-cpp": { title: "llama.cpp", port: 8080, advice: "Start it with `llama-server --jinja -m <model>`." },
};
/** Their terms do not allow a subscription to be used from another program. */
const NOT_OFFERED = ["anthropic", "google-ai-ultra"];
const FIRST = ["anthropic", "openai", "google", "openrouter"];

async function fetchJson<T>(url: string, body?: object): Promise<T> {
  const post = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(url, { ...post, signal: AbortSignal.timeout(SERVER_MS) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return (await response.json()) as T;
}

/** Ollama also lists models that only embed or chat. An old one does not say what a model can do. */
async function withTools(origin: string, ids: string[]): Promise<string[]> {
  const show = (model: string): Promise<{ capabilities?: string[] }> => fetchJson(`${origin}/api/show`, { model });
  const shown = await Promise.all(ids.map((id) => show(id).catch(() => undefined)));
  return ids.filter((_, at) => shown[at]?.capabilities?.includes("tools") ?? true);
}

async function connectServer(id: keyof typeof SERVERS, { dialog, say }: Guide): Promise<string | undefined> {
  const { title, port, advice } = SERVERS[id];
  const fallback = (id === "ollama" && process.env.OLLAMA_HOST) || `localhost:${port}`;
  const given = (await dialog({ title: `Where does ${title} listen?`, fallback }))?.trim();
  if (given === undefined) return undefined;
  const origin = (given || fallback)
    .replace(/^[^:/]+$/, `$&:${port}`)
    .replace(/^(?!https?:)/, "http://")
    .replace(/(\/v1)?\/*$/, "");
  const found = await fetchJson<{ data: { id: string }[] | null }>(`${origin}/v1/models`).catch((error) => {
    throw new UserError(`${title} does not answer at ${origin} (${messageOf(error.cause ?? error)}). ${advice}`);
  });
  const all = found.data?.map((model) => model.id) ?? [];
  const usable = id === "ollama" ? await withTools(origin, all) : all;
  if (usable.length === 0) throw new UserError(`${title} at ${origin} has no model that can call tools. ${advice}`);
  type Props = { default_generation_settings?: { n_ctx?: number } };
  const props = id === "llama-cpp" ? await fetchJson<Props>(`${origin}/props`).catch(() => undefined) : undefined;
  addServer(id, `${origin}/v1`, usable, props?.default_generation_settings?.n_ctx || undefined);
  say(`${title} has ${listed(usable, 5)}.`);
  return id;
}

async function signIn(type: "oauth" | "api_key", { dialog, say }: Guide): Promise<string | undefined> {
  const accounts = await Accounts.open();
  const rank = (id: string): number => (FIRST.includes(id) ? FIRST.indexOf(id) : FIRST.length);
  const providers = accounts
    .providers()
    .filter(({ id, login, takesKey }) => (type === "oauth" ? login && !NOT_OFFERED.includes(id) : takesKey))
    .sort((a, b) => rank(a.id) - rank(b.id));
  const options = providers.map(({ name, login }) => ({ label: (type === "oauth" && login) || name }));
  const choice = await dialog({ title: "Which provider?", options });
  const { id } = providers[options.findIndex(({ label }) => label === choice)] ?? {};
  return id && (await accounts.login(id, type, dialog, say)) ? id : undefined;
}

/** The provider that was added, "" for any that is there, or undefined if the step was skipped. */
async function chooseProvider(guide: Guide): Promise<string | undefined> {
  const ready = (await Accounts.open())
    .providers()
    .filter(({ source }) => source)
    .map(({ name }) => name);
  const ofPi = piLogins();
  const ways: (false | [label: string, description: string, take: () => Promise<string | undefined>])[] = [
    ready.length > 0 && ["Keep what I have", listed(ready, 4), async () => ""],
    ofPi.length > 0 && ["Use my Pi logins", `Copies ${listed(ofPi, 4)}`, async () => importPiLogins() ?? ""],
    ["Paste an API key", "Anthropic, OpenAI, Google, OpenRouter and others", () => signIn("api_key", guide)],
    ["Sign in with an account", "ChatGPT, GitHub Copilot and others", () => signIn("oauth", guide)],
    ["Ollama", "Models on your own machine", () => connectServer("ollama", guide)],
    ["llama.cpp", "Or any server with OpenAI's API", () => connectServer("llama-cpp", guide)],
  ];
  const offered = ways.filter((way) => way !== false);
  for (let detail = "Step 1 of 3"; ; ) {
    const choice = await guide.dialog({
      detail,
      title: "How do you want to reach a model?",
      options: offered.map(([label, description]) => ({ label, description })),
    });
    const take = offered.find(([label]) => label === choice)?.[2];
    if (!take) return undefined;
    try {
      const provider = await take();
      if (provider !== undefined) return provider;
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      detail = error.message;
    }
  }
}

/** Makes the user's choice the default model. */
export async function chooseModel(
  accounts: Accounts,
  models: ModelEntry[],
  dialog: Dialogs,
  detail?: string,
): Promise<string | undefined> {
  const isDefault = ({ name }: ModelEntry): number => Number(name === accounts.defaultModel);
  const options = models
    .toSorted((a, b) => isDefault(b) - isDefault(a))
    .map(({ name, window, price }) => ({
      label: name,
      description: `${tokenCount(window)}${price.input > 0 ? `; $${price.input} in, $${price.output} out a million` : ""}`,
    }));
  const choice = models.length > 1 ? await dialog({ detail, title: "Which model?", options }) : models[0]?.name;
  const model = models.find(({ name }) => name === choice);
  if (model) await accounts.setDefaultModel(model);
  return model?.name;
}

async function chooseKeys({ dialog }: Guide): Promise<void> {
  const names = TOOL_KEY_NAMES.filter((name) => !toolKey(name));
  const options = names.map((name) => ({ label: TOOL_KEYS[name].title, description: TOOL_KEYS[name].purpose }));
  if (names.length === 0) return;
  const title = "Do you have keys for any of these? None is needed.";
  const choice = await dialog({ detail: "Step 3 of 3", title, options, multiple: true });
  for (const name of names.filter((candidate) => choice?.split(", ").includes(TOOL_KEYS[candidate].title))) {
    const { title, signUp, variable } = TOOL_KEYS[name];
    const key = (await dialog({ detail: `From ${signUp}`, title: `The key for ${title}`, secret: variable }))?.trim();
    if (key) await (await Accounts.open()).storeKey(name, key);
  }
}

/** Skipping the first step skips them all. */
export async function runWizard(guide: Guide, only?: "provider" | "model" | "keys"): Promise<void> {
  markWizardSeen();
  const provider = (only ?? "provider") === "provider" ? await chooseProvider(guide) : "";
  if (provider === undefined) return;
  if ((only ?? "model") === "model") {
    const accounts = await Accounts.open();
    const models = accounts.models().filter((model) => !provider || model.provider === provider);
    await chooseModel(accounts, models, guide.dialog, "Step 2 of 3");
  }
  if ((only ?? "keys") === "keys") await chooseKeys(guide);
}
