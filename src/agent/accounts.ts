/** Providers, logins and the default model, as Pi keeps them. */
import type { AuthEvent, AuthPrompt } from "@earendil-works/pi-ai";
import type { ModelRuntime } from "@earendil-works/pi-coding-agent";
import type { Dialogs } from "../core/dialog.ts";
import { UserError } from "../core/stops.ts";
import { messageOf } from "../core/text.ts";
import { openRuntime, userSettings } from "./pi-files.ts";

const REFRESH_MS = 30_000;

export interface ProviderState {
  id: string;
  name: string;
  /** The name of its sign-in with an account, if it has one. */
  login: string | undefined;
  takesKey: boolean;
  /** Where its credential comes from, if it has one. */
  source: string | undefined;
}

export interface ModelEntry {
  name: string;
  provider: string;
  window: number;
  price: { input: number; output: number };
}

function eventText(event: AuthEvent): string {
  if (event.type === "auth_url") return `Open ${event.url}\n${event.instructions ?? ""}`.trim();
  return event.type === "device_code" ? `Open ${event.verificationUri} and enter ${event.userCode}` : event.message;
}

export class Accounts {
  private readonly runtime: ModelRuntime;
  private readonly settings = userSettings();

  private constructor(runtime: ModelRuntime) {
    this.runtime = runtime;
  }

  static async open(): Promise<Accounts> {
    return new Accounts(await openRuntime(process.env.GSD_CATALOG_URL));
  }

  providers(): ProviderState[] {
    return this.runtime.getProviders().map(({ id, name, auth }) => {
      const { configured, source = "", label } = this.runtime.getProviderAuthStatus(id);
      const place = { stored: "auth.json", environment: label ?? "environment" }[source as string] ?? "models.json";
      return {
        id,
        name,
        login: auth.oauth?.name,
        takesKey: auth.apiKey?.login !== undefined,
        source: configured ? place : undefined,
      };
    });
  }

  /** Those that the user can call. */
  models(): ModelEntry[] {
    return this.runtime.getAvailableSnapshot().map(({ provider, id, contextWindow, cost }) => ({
      name: `${provider}/${id}`,
      provider,
      window: contextWindow,
      price: cost,
    }));
  }

  windowOf(provider: string, id: string): number | undefined {
    return this.runtime.getModel(provider, id)?.contextWindow;
  }

  get defaultModel(): string | undefined {
    const id = this.settings.getDefaultModel();
    return id && `${this.settings.getDefaultProvider()}/${id}`;
  }

  async setDefaultModel({ name, provider }: ModelEntry): Promise<void> {
    this.settings.setDefaultModelAndProvider(provider, name.slice(provider.length + 1));
    await this.settings.flush();
  }

  /** Runs the provider's own sign-in. False if the user left it. */
  async login(id: string, type: "oauth" | "api_key", dialog: Dialogs, say: (text: string) => void): Promise<boolean> {
    let hasLeft = false;
    const prompt = async (asked: AuthPrompt): Promise<string> => {
      const options = asked.type === "select" ? [...asked.options] : undefined;
      const reply = (
        await dialog({ title: asked.message, options, secret: asked.type === "secret" ? id : undefined }, asked.signal)
      )?.trim();
      if (reply !== undefined && (reply !== "" || asked.type === "text"))
        return options?.find(({ label }) => label === reply)?.id ?? reply;
      hasLeft = !asked.signal?.aborted;
      throw new Error("Cancelled");
    };
    try {
      await this.runtime.login(id, type, { prompt, notify: (event) => say(eventText(event)) });
      return true;
    } catch (error) {
      if (hasLeft) return false;
      throw new UserError(`The login to ${id} failed: ${messageOf(error)}`);
    }
  }

  /** A tool's key is stored as a provider's is, so that it goes through Pi's lock on the file. */
  async storeKey(id: string, key: string): Promise<void> {
    if (!this.runtime.getProvider(id))
      this.runtime.registerProvider(id, { baseUrl: "http://localhost", api: "openai-completions", models: [] });
    await this.login(
      id,
      "api_key",
      async ({ secret }) => (secret ? key : undefined),
      () => undefined,
    );
  }

  async stored(): Promise<string[]> {
    return (await this.runtime.listCredentials()).map(({ providerId }) => providerId);
  }

  logout(id: string): Promise<void> {
    return this.runtime.logout(id);
  }

  /** Asks the provider's cheapest model for a few tokens. Gives what went wrong, if anything did. */
  async test(id: string): Promise<string | undefined> {
    const [model] = this.runtime.getModels(id).toSorted((a, b) => a.cost.input - b.cost.input);
    if (!model) return "it has no model";
    const messages = [{ role: "user" as const, content: "OK", timestamp: Date.now() }];
    const reply = await this.runtime.completeSimple(
      model,
      { messages },
      { maxTokens: 16, maxRetries: 0, signal: AbortSignal.timeout(REFRESH_MS) },
    );
    return reply.errorMessage;
  }

  /** Fetches the lists of models and prices, and gives each provider's failure. */
  async refreshCatalogue(): Promise<string[]> {
    const { aborted, errors } = await this.runtime.refresh({
      allowNetwork: true,
      force: true,
      signal: AbortSignal.timeout(REFRESH_MS),
    });
    return aborted ? ["it timed out"] : [...errors].map(([id, error]) => `${id}: ${error.message}`);
  }
}
