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
import type { ModelChoice, Preferences } from "../config/settings.ts";
import type { UnitType } from "../core/model.ts";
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

type Stage = "planning" | "research" | "execution" | "validation" | "uat";

/** For each unit, the preferences that may name its model, the most specific first. */
const STAGES: Record<UnitType, Stage[]> = {
  "draft-spec": ["research", "planning"],
  "research-milestone": ["research", "planning"],
  "plan-milestone": ["planning"],
  "refine-slice": ["planning"],
  "replan-slice": ["planning"],
  "reassess-roadmap": ["planning"],
  "execute-task": ["execution"],
  "run-uat": ["uat", "validation", "planning"],
  "validate-milestone": ["validation", "planning"],
};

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

/** Which models each unit uses. All are resolved up front, so that a wrong name costs nothing. */
export class Models {
  readonly runtime: ModelRuntime;
  private readonly routes = new Map<UnitType | "retry", Route[]>();

  private constructor(runtime: ModelRuntime) {
    this.runtime = runtime;
  }

  static async load(preferences: Preferences, overrides: ModelOverrides): Promise<Models> {
    const folder = agentDir();
    const runtime = await ModelRuntime.create({ authPath: `${folder}/auth.json`, modelsPath: `${folder}/models.json` });
    const broken = runtime.getError();
    if (broken?.includes("models.json")) throw new UserError(`${broken}\nCorrect that file.`);
    const settings = SettingsManager.create(folder, folder, { projectTrusted: false });
    const models = new Models(runtime);
    const thinking = (own: string | undefined): ModelThinkingLevel =>
      (overrides.thinking ?? own ?? settings.getDefaultThinkingLevel() ?? "medium") as ModelThinkingLevel;
    const fallbacksOf = (choice: ModelChoice | undefined): ModelChoice[] =>
      typeof choice === "object" ? (choice.fallbacks ?? []) : [];
    const routeOf = (choice: ModelChoice): Route => {
      const given = typeof choice === "string" ? { model: choice } : choice;
      const { model, thinkingLevel } = models.find(given.provider ? `${given.provider}/${given.model}` : given.model);
      return { name: `${model.provider}/${model.id}`, model, thinking: thinking(given.thinking ?? thinkingLevel) };
    };
    let standard: Model<Api> | undefined;
    for (const [type, stages] of Object.entries(STAGES) as [UnitType, Stage[]][]) {
      const preferred = stages.map((stage) => preferences[`models.${stage}`]).find(Boolean);
      if (!overrides.model && !preferred) standard ??= await chatDefault(runtime, settings);
      const first = overrides.model ?? preferred ?? (standard && `${standard.provider}/${standard.id}`);
      if (!first) throw new UserError(noModelHelp());
      models.routes.set(type, [first, ...fallbacksOf(preferred)].map(routeOf));
    }
    const heavy = preferences["dynamic_routing.tier_models.heavy"];
    if (heavy && !overrides.model) models.routes.set("retry", [heavy, ...fallbacksOf(heavy)].map(routeOf));
    return models;
  }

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

  /** In order of preference. */
  routesFor(type: UnitType, isRetry = false): [Route, ...Route[]] {
    return [...((isRetry && this.routes.get("retry")) || []), ...(this.routes.get(type) ?? [])] as [Route, ...Route[]];
  }
}
