import type { ModelThinkingLevel } from "@earendil-works/pi-ai";
import {
  createAgentSession,
  DefaultResourceLoader,
  type ModelRuntime,
  SessionManager,
  type SettingsManager,
} from "@earendil-works/pi-coding-agent";
import { agentDir } from "../config/paths.ts";
import type { ModelChoice } from "../config/settings/kinds.ts";
import type { Preferences } from "../config/settings/table.ts";
import { type Capability, needOf, TIERS, type Tier, TOKEN_PROFILES } from "../core/routing.ts";
import { STAGES, type Stage } from "../core/stages.ts";
import { UserError } from "../core/stops.ts";
import { unique } from "../core/text.ts";
import { noModelHelp } from "./no-model.ts";
import { userSettings } from "./pi-files.ts";
import { type AnyModel, Catalog, nameOf, priceOf, type ResolvedProfile, standIn, wordOf } from "./routing/catalog.ts";

export interface Route {
  /** `provider/id`. */
  name: string;
  model: AnyModel;
  thinking: ModelThinkingLevel;
}

/** In order of preference. */
export type Routes = [Route, ...Route[]];

export interface ModelOverrides {
  model?: string;
  thinking?: string;
}

/** What settled a stage's model, strongest first. */
export type Source = "--model" | "models" | "profile" | "token_profile" | "default";

/** The model of the chat that started this process, else the one that a chat would start with. */
async function chatDefault({ runtime, usable }: Catalog, settingsManager: SettingsManager): Promise<AnyModel> {
  const ofChat = usable.find((model) => nameOf(model) === process.env.GSD_SESSION_MODEL);
  if (ofChat) return ofChat;
  const place = { cwd: agentDir(), agentDir: agentDir(), settingsManager };
  const resourceLoader = new DefaultResourceLoader({ ...place, noExtensions: true });
  const { session } = await createAgentSession({
    ...place,
    modelRuntime: runtime,
    resourceLoader,
    sessionManager: SessionManager.inMemory(),
    tools: [],
  });
  const { model } = session;
  session.dispose();
  const found = model && usable.some(({ provider }) => provider === model.provider) ? model : standIn(usable);
  if (!found) throw new UserError(noModelHelp());
  return found;
}

/** Which models each stage uses. All are resolved up front, so that a wrong name costs nothing. */
export class Models {
  readonly runtime: ModelRuntime;
  readonly catalog: Catalog;
  readonly stages = new Map<Stage, { source: Source; routes: Routes }>();
  private readonly passedOver: string[] = [];
  private readonly preferences: Preferences;
  private readonly overrides: ModelOverrides;
  private readonly settings = userSettings();
  private readonly profile: ResolvedProfile | undefined;

  private constructor(catalog: Catalog, preferences: Preferences, overrides: ModelOverrides) {
    this.catalog = catalog;
    this.runtime = catalog.runtime;
    this.preferences = preferences;
    this.overrides = overrides;
    this.profile = preferences.profile && !overrides.model ? catalog.profile(preferences.profile) : undefined;
    const { name, missing = [] } = this.profile ?? {};
    if (missing.length > 0) {
      this.passedOver.push(`The profile ${name} lacks ${missing.join(" and ")}, so other models take those stages.`);
    }
  }

  static async load(preferences: Preferences, overrides: ModelOverrides): Promise<Models> {
    const models = new Models(await Catalog.load(preferences), preferences, overrides);
    let standard: Promise<AnyModel> | undefined;
    for (const stage of Object.keys(STAGES) as Stage[]) {
      const chosen = models.chosen(stage);
      if (!chosen) standard ??= chatDefault(models.catalog, models.settings);
      models.stages.set(stage, chosen ?? models.byTokenProfile(stage, (await standard) as AnyModel));
    }
    // A wrong name among the tiers, or the supervisor's, is refused now too.
    models.routesFor("execution", preferences["auto_supervisor.model"]);
    for (const tier of TIERS) models.routesAt("execution", tier, "coding", true);
    return models;
  }

  /** What the preferences ask for and cannot have. */
  get warnings(): string[] {
    return unique(this.passedOver);
  }

  private chosen(stage: Stage): { source: Source; routes: Routes } | undefined {
    const { preferences, overrides, profile } = this;
    const stages = [stage, ...STAGES[stage]];
    const preferred = stages.map((name) => preferences[`models.${name}`]).find(Boolean);
    if (overrides.model) {
      const fallbacks = typeof preferred === "object" ? preferred.fallbacks : [];
      // No fallback stands in for a model that was asked for by name and cannot be called.
      this.routesOf(overrides.model, stage);
      return { source: "--model", routes: this.routesOf({ model: overrides.model, fallbacks }, stage) };
    }
    if (preferred) return { source: "models", routes: this.routesOf(preferred, stage) };
    const seated = stages.map((name) => profile?.choices[name]).find(Boolean);
    return seated ? { source: "profile", routes: this.routesOf(seated, stage, true) } : undefined;
  }

  private byTokenProfile(stage: Stage, standard: AnyModel): { source: Source; routes: Routes } {
    const own = this.routesOf(nameOf(standard), stage);
    const tiers = TOKEN_PROFILES[this.preferences.token_profile ?? ""];
    const tiered = tiers ? this.tierRoutes(stage, tiers[stage] ?? "standard", own[0], needOf(stage, undefined, 0)) : [];
    return { source: tiered.length > 0 ? "token_profile" : "default", routes: distinct(tiered, own) };
  }

  /** A model that cannot be called gives way to its fallbacks. A profile's effort yields to `thinking.*`. */
  private routesOf(choice: ModelChoice, stage: Stage | "execution_simple", isOfProfile = false): Routes {
    const stages: (typeof stage)[] = [
      stage,
      ...(stage === "execution_simple" ? ["execution" as const] : STAGES[stage]),
    ];
    const [forStage, ...borrowed] = stages.map((name) => this.preferences[`thinking.${name}`]);
    const problems: string[] = [];
    const routes = [choice, ...(typeof choice === "object" ? (choice.fallbacks ?? []) : [])].flatMap((one): Route[] => {
      const found = this.catalog.lookUp(wordOf(one));
      if ("problem" in found) {
        if (!found.exists) throw new UserError(found.problem);
        problems.push(found.problem);
        return [];
      }
      const inline = (typeof one === "object" ? one.thinking : undefined) ?? found.thinkingLevel;
      const levels = [this.overrides.thinking, isOfProfile && forStage, inline, forStage, ...borrowed];
      const thinking = levels.find(Boolean) || (this.settings.getDefaultThinkingLevel() ?? "medium");
      return [{ name: nameOf(found.model), model: found.model, thinking: thinking as ModelThinkingLevel }];
    });
    if (routes.length === 0) throw new UserError(unique(problems).join("\n"));
    this.passedOver.push(...problems);
    return routes as Routes;
  }

  /** A tier that is found, not named, is used only where it serves its end: to save money, or to be stronger. */
  private tierRoutes(stage: Stage, tier: Tier, own: Route, need: Capability): Route[] {
    const { preferences, catalog } = this;
    const savesNothing = catalog.isFlatRate(own.model) && !preferences["dynamic_routing.allow_flat_rate_providers"];
    if (savesNothing && tier !== "heavy") return [];
    const named = preferences[`dynamic_routing.tier_models.${tier}`];
    if (named) return this.routesOf(named, stage);
    const found = catalog.ofTier(tier, own.model, need);
    const gain = found ? (priceOf(found) - priceOf(own.model)) * (tier === "heavy" ? 1 : -1) : 0;
    return found && gain > 0 ? this.routesOf(nameOf(found), stage) : [];
  }

  /** The stage's own. `named` is a model that the unit asks for itself. */
  routesFor(stage: Stage, named?: ModelChoice): Routes {
    return named && !this.overrides.model ? this.routesOf(named, stage) : (this.stages.get(stage)?.routes as Routes);
  }

  /** Whether any unit may leave its stage's own model. */
  get isRouting(): boolean {
    const { preferences, overrides } = this;
    return !overrides.model && (this.isDynamic || preferences["models.execution_simple"] !== undefined);
  }

  private get isDynamic(): boolean {
    const { preferences, profile } = this;
    const hasTiers = TIERS.some((tier) => preferences[`dynamic_routing.tier_models.${tier}`]);
    const isImplied = hasTiers || profile !== undefined || preferences.token_profile !== undefined;
    return preferences.token_profile !== "burn-max" && (preferences["dynamic_routing.enabled"] ?? isImplied);
  }

  /** The routes for work of a tier. They end in the stage's own, which takes over if a tier's model fails. */
  routesAt(stage: Stage, tier: Tier, need: Capability, isRetry: boolean): Routes {
    const { preferences, profile } = this;
    const { source, routes } = this.stages.get(stage) as { source: Source; routes: Routes };
    if (!this.isRouting) return routes;
    const simple =
      preferences["models.execution_simple"] ?? (source === "profile" ? profile?.choices.execution_simple : undefined);
    if (simple && stage === "execution" && tier === "light") {
      return distinct(this.routesOf(simple, "execution_simple"), routes);
    }
    const isNamed = preferences[`dynamic_routing.tier_models.${tier}`] !== undefined;
    const isPinned = source === "models" && preferences["dynamic_routing.enabled"] !== true;
    const mayLeave = {
      light: !isPinned,
      standard: !isPinned && (isNamed || source !== "profile"),
      // Nobody pays for a dearer model unasked, unless a cheaper one has failed.
      heavy: isPinned ? isNamed && isRetry : isNamed || isRetry,
    }[tier];
    return this.isDynamic && mayLeave ? distinct(this.tierRoutes(stage, tier, routes[0], need), routes) : routes;
  }
}

function distinct(first: Route[], then: Routes): Routes {
  return [...first, ...then.filter(({ name }) => !first.some((route) => route.name === name))] as Routes;
}
