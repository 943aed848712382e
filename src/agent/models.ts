import type { Api, Model, ModelThinkingLevel } from "@earendil-works/pi-ai";
import {
  createAgentSession,
  DefaultResourceLoader,
  ModelRuntime,
  resolveCliModel,
  SessionManager,
  SettingsManager,
} from "@earendil-works/pi-coding-agent";
import { closest } from "fastest-levenshtein";
import { agentDir } from "../config/paths.ts";
import type { ModelChoice } from "../config/settings/kinds.ts";
import type { Preferences } from "../config/settings/table.ts";
import { STAGES, type Stage } from "../core/stages.ts";
import { UserError } from "../core/stops.ts";
import { noModelHelp } from "./no-model.ts";
import "./pi-setup.ts";

export interface Route {
  /** `provider/id`. */
  name: string;
  model: Model<Api>;
  thinking: ModelThinkingLevel;
}

export interface ModelOverrides {
  model?: string;
  thinking?: string;
}

/** The model that the chat would start with. */
async function chatDefault(runtime: ModelRuntime, settingsManager: SettingsManager): Promise<Model<Api> | undefined> {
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
  return model && runtime.hasConfiguredAuth(model.provider) ? model : undefined;
}

const fallbacksOf = (choice: ModelChoice | undefined): ModelChoice[] =>
  typeof choice === "object" ? (choice.fallbacks ?? []) : [];

/** Which models each stage uses. All are resolved up front, so that a wrong name costs nothing. */
export class Models {
  readonly runtime: ModelRuntime;
  private readonly routes = new Map<Stage | "retry", Route[]>();
  private readonly overrides: ModelOverrides;
  private readonly defaultThinking: string;

  private constructor(runtime: ModelRuntime, overrides: ModelOverrides, defaultThinking: string) {
    this.runtime = runtime;
    this.overrides = overrides;
    this.defaultThinking = defaultThinking;
  }

  static async load(preferences: Preferences, overrides: ModelOverrides): Promise<Models> {
    const folder = agentDir();
    const runtime = await ModelRuntime.create({ authPath: `${folder}/auth.json`, modelsPath: `${folder}/models.json` });
    const broken = runtime.getError();
    if (broken?.includes("models.json")) throw new UserError(`${broken}\nCorrect that file.`);
    const settings = SettingsManager.create(folder, folder, { projectTrusted: false });
    const models = new Models(runtime, overrides, settings.getDefaultThinkingLevel() ?? "medium");
    let standard: Model<Api> | undefined;
    for (const stage of Object.keys(STAGES) as Stage[]) {
      const preferred = [stage, ...STAGES[stage]].map((name) => preferences[`models.${name}`]).find(Boolean);
      if (!overrides.model && !preferred) standard ??= await chatDefault(runtime, settings);
      const first = overrides.model ?? preferred ?? (standard && `${standard.provider}/${standard.id}`);
      if (!first) throw new UserError(noModelHelp());
      models.routes.set(stage, [first, ...fallbacksOf(preferred)].map(models.routeOf));
    }
    const heavy = preferences["dynamic_routing.tier_models.heavy"];
    if (heavy && !overrides.model) models.routes.set("retry", [heavy, ...fallbacksOf(heavy)].map(models.routeOf));
    return models;
  }

  private readonly routeOf = (choice: ModelChoice): Route => {
    const given = typeof choice === "string" ? { model: choice } : choice;
    const { model, thinkingLevel } = this.find(given.provider ? `${given.provider}/${given.model}` : given.model);
    const thinking = this.overrides.thinking ?? given.thinking ?? thinkingLevel ?? this.defaultThinking;
    return { name: `${model.provider}/${model.id}`, model, thinking: thinking as ModelThinkingLevel };
  };

  private find(name: string): { model: Model<Api>; thinkingLevel?: string } {
    const { runtime } = this;
    const { model, thinkingLevel } = resolveCliModel({ cliModel: name, modelRuntime: runtime });
    if (!model || !runtime.getModel(model.provider, model.id)) {
      const usable = runtime.getAvailableSnapshot().map(({ provider, id }) => `${provider}/${id}`);
      const advice =
        usable.length > 0
          ? `Did you mean "${closest(name, usable)}"? \`gsd --list-models\` shows them all.`
          : noModelHelp();
      throw new UserError(`There is no model "${name}".\n${advice}`);
    }
    if (!runtime.hasConfiguredAuth(model.provider)) {
      throw new UserError(
        `There is no key or login for ${model.provider}/${model.id}. Set that provider's API key in the environment, or run \`gsd\` and type /login.`,
      );
    }
    return { model, thinkingLevel };
  }

  /** In order of preference. `named` is a model that the unit asks for itself. */
  routesFor(stage: Stage, isRetry = false, named?: ModelChoice): [Route, ...Route[]] {
    const own = named && !this.overrides.model ? [named, ...fallbacksOf(named)].map(this.routeOf) : undefined;
    const escalated = (isRetry && this.routes.get("retry")) || [];
    return (own ?? [...escalated, ...(this.routes.get(stage) ?? [])]) as [Route, ...Route[]];
  }
}
