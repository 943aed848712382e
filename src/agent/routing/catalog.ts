/** The models that the user can call, and what profiles and tiers make of them. */
import type { Api, Model } from "@earendil-works/pi-ai";
import { type ModelRuntime, resolveCliModel } from "@earendil-works/pi-coding-agent";
import { closest } from "fastest-levenshtein";
import type { ModelChoice } from "../../config/settings/kinds.ts";
import type { Preferences } from "../../config/settings/table.ts";
import { BY_NAME_ONLY, MAKERS, type Maker, newestOf, PROFILES, seatsOf } from "../../core/profiles.ts";
import { type Capability, TIERS, type Tier } from "../../core/routing.ts";
import type { Stage } from "../../core/stages.ts";
import { UserError } from "../../core/stops.ts";
import { unique } from "../../core/text.ts";
import { noModelHelp } from "../no-model.ts";
import { lookUpOutside } from "../outside/agents.ts";
import { openRuntime } from "../pi-files.ts";

export type AnyModel = Model<Api>;

export const nameOf = ({ provider, id }: AnyModel): string => `${provider}/${id}`;
export const priceOf = ({ cost }: AnyModel): number => cost.input + cost.output;

export const isDisabled = ({ disabled_model_providers }: Preferences, provider: string): boolean =>
  disabled_model_providers.some((name) => name.toLowerCase() === provider.toLowerCase());

export const wordOf = (choice: ModelChoice): string =>
  typeof choice === "string" ? choice : [choice.provider, choice.model].filter(Boolean).join("/");

export interface ResolvedProfile {
  name: string;
  summary: string;
  /** The logins or models that it lacks. */
  missing: string[];
  /** Only the stages whose model can be called. */
  choices: Partial<Record<Stage | "execution_simple", ModelChoice>>;
}

export class Catalog {
  readonly runtime: ModelRuntime;
  /** Those with a key or login, at a provider that is not disabled. */
  readonly usable: AnyModel[];
  private readonly preferences: Preferences;

  private constructor(runtime: ModelRuntime, preferences: Preferences) {
    this.runtime = runtime;
    this.preferences = preferences;
    this.usable = runtime.getAvailableSnapshot().filter(({ provider }) => !isDisabled(preferences, provider));
  }

  static async load(preferences: Preferences): Promise<Catalog> {
    return new Catalog(await openRuntime(), preferences);
  }

  isFlatRate({ provider }: AnyModel): boolean {
    const named = ["github-copilot", "kimi-coding", ...this.preferences.flat_rate_providers];
    return this.runtime.isUsingSubscription(provider) || named.some((name) => name.toLowerCase() === provider);
  }

  /** The model that a name stands for, or why it cannot be called. */
  lookUp(name: string): { model: AnyModel; thinkingLevel?: string } | { problem: string; exists: boolean } {
    const { runtime, usable } = this;
    const exact = usable.find((model) => nameOf(model) === name);
    const outside = !exact && lookUpOutside(name, this.preferences);
    if (outside) return outside;
    const found = resolveCliModel({ cliModel: name, modelRuntime: runtime });
    // A bare id may be on offer at several providers, of which Pi's choice is disabled or has no login.
    const isCallable = usable.some((model) => found.model && nameOf(model) === nameOf(found.model));
    const model = exact ?? (isCallable ? found.model : (usable.find(({ id }) => id === name) ?? found.model));
    if (!model || !runtime.getModel(model.provider, model.id)) {
      const advice =
        usable.length > 0
          ? `Did you mean "${closest(name, usable.map(nameOf))}"? \`gsd --list-models\` shows them all.`
          : noModelHelp();
      return { problem: `There is no model "${name}".\n${advice}`, exists: false };
    }
    if (isDisabled(this.preferences, model.provider)) {
      const problem = `${nameOf(model)} is at a provider that disabled_model_providers names. Choose another model.`;
      return { problem, exists: true };
    }
    if (!runtime.hasConfiguredAuth(model.provider)) {
      const problem = `There is no key or login for ${nameOf(model)}. Set that provider's API key in the environment, or run \`gsd\` and type /login.`;
      return { problem, exists: true };
    }
    return { model, thinkingLevel: found.thinkingLevel };
  }

  private scoresOf(model: AnyModel): Record<string, number> | undefined {
    const { modelOverrides } = this.preferences;
    return (modelOverrides[nameOf(model)] ?? modelOverrides[model.id])?.capabilities;
  }

  /** A tier's model from the provider of `anchor`: the best at what is needed, and of equals the cheapest. */
  ofTier(tier: Tier, anchor: AnyModel, need: Capability): AnyModel | undefined {
    const { preferences } = this;
    const reachable = this.usable.filter(
      ({ provider }) => provider === anchor.provider || preferences["dynamic_routing.cross_provider"],
    );
    const candidates = [...Map.groupBy(reachable, ({ provider }) => provider).values()].flatMap((models) =>
      (Object.keys(MAKERS) as Maker[]).flatMap((maker) => newestOf(models, maker, tier) ?? []),
    );
    const score = (model: AnyModel): number =>
      (preferences["dynamic_routing.capability_routing"] ? this.scoresOf(model)?.[need] : undefined) ?? 50;
    const stem = (model: AnyModel): string | undefined => /[a-z]+/.exec(model.id)?.[0];
    // A gateway offers every maker's models, and the user has chosen one maker.
    const isKindred = (model: AnyModel): number =>
      Number(preferences["dynamic_routing.cross_provider"] || stem(model) === stem(anchor));
    return candidates
      .filter((model) => isKindred(model) || this.scoresOf(model))
      .sort((a, b) => score(b) - score(a) || priceOf(a) - priceOf(b))[0];
  }

  /** The user's own profiles, then ours. */
  profiles(): ResolvedProfile[] {
    const own = Object.entries(this.preferences.profiles).map(([name, stages]): ResolvedProfile => {
      const entries = Object.entries(stages).map(([stage, choice]) => ({ stage, choice }));
      const callable = entries.filter(({ choice }) => "model" in this.lookUp(wordOf(choice)));
      const missing = unique(entries.filter((one) => !callable.includes(one)).map(({ choice }) => wordOf(choice)));
      const choices = Object.fromEntries(callable.map(({ stage, choice }) => [stage, choice]));
      return { name, summary: "Your own", missing, choices };
    });
    const bundled = Object.entries(PROFILES).map(([name, profile]): ResolvedProfile => {
      const seats = Object.entries(seatsOf(profile)).map(([stage, [maker, tier, thinking]]) => {
        // A plan may lack a tier, and a subscription comes before a key.
        const model = MAKERS[maker].providers.flatMap((provider) => {
          const offered = this.usable.filter((one) => one.provider === provider);
          return [tier, "standard" as const, ...TIERS].flatMap((one) => newestOf(offered, maker, one) ?? []);
        })[0];
        return { stage, maker, choice: model && { model: nameOf(model), thinking } };
      });
      return {
        name,
        summary: profile.summary,
        missing: unique(seats.filter(({ choice }) => !choice).map(({ maker }) => maker)),
        choices: Object.fromEntries(seats.flatMap(({ stage, choice }) => (choice ? [[stage, choice]] : []))),
      };
    });
    return [...own, ...bundled.filter(({ name }) => !Object.hasOwn(this.preferences.profiles, name))];
  }

  /** For `auto`, the first of ours whose logins are all there, if any. */
  profile(name: string): ResolvedProfile | undefined {
    const all = this.profiles();
    const isAutomatic = (one: ResolvedProfile): boolean =>
      Object.hasOwn(PROFILES, one.name) && !BY_NAME_ONLY.includes(one.name) && one.missing.length === 0;
    const found = all.find((one) => (name === "auto" ? isAutomatic(one) : one.name === name));
    if (found || name === "auto") return found;
    throw new UserError(`There is no profile "${name}". There are: ${all.map((one) => one.name).join(", ")}.`);
  }
}

/** A sound model to start on, where the usual one is at a disabled provider. */
export const standIn = (usable: AnyModel[]): AnyModel | undefined =>
  (Object.keys(MAKERS) as Maker[]).map((maker) => newestOf(usable, maker, "standard")).find(Boolean) ?? usable[0];
