import Type from "typebox";
import { THINKING_LEVELS } from "../../core/model.ts";
import { CAPABILITIES } from "../../core/routing.ts";
import { STAGES, type Stage } from "../../core/stages.ts";
import {
  amount,
  count,
  flag,
  kind,
  list,
  type ModelChoice,
  model,
  oneOf,
  optional,
  type Setting,
  setting,
  text,
} from "./kinds.ts";

const stages = [...Object.keys(STAGES), "execution_simple"];
const closed = { additionalProperties: false };
const fields = (names: readonly string[], schema: Type.TSchema) =>
  Type.Object(Object.fromEntries(names.map((name) => [name, Type.Optional(schema)])), closed);

const thinking = Object.fromEntries(
  stages.map((stage) => [
    `thinking.${stage}`,
    optional(oneOf(...THINKING_LEVELS), `The effort for \`models.${stage}\`.`),
  ]),
) as Record<`thinking.${Stage | "execution_simple"}`, Setting<string | undefined>>;

const profiles = kind(
  Type.Unsafe<Record<string, Partial<Record<Stage | "execution_simple", ModelChoice>>>>(
    Type.Record(Type.String(), fields(stages, model.schema)),
  ),
  "names, each with keys like those of models",
);

const scores = fields(CAPABILITIES, Type.Number({ minimum: 0, maximum: 100 }));
const overrides = kind(
  Type.Unsafe<Record<string, { capabilities?: Record<string, number> }>>(
    Type.Record(Type.String(), Type.Object({ capabilities: Type.Optional(scores) })),
  ),
  `model ids, each with capabilities: {${CAPABILITIES.join(", ")}} from 0 to 100`,
);

export const MODEL_SETTINGS = {
  "models.planning": optional(model, "Plans and refines. Unset: the chat's default model."),
  "models.research": optional(model, "Researches and drafts specs. Unset: the planning model."),
  "models.discuss": optional(model, "Interviews, and sorts your notes. Unset: the planning model."),
  "models.completion": optional(model, "Small chores. Unset: the execution model."),
  "models.subagent": optional(model, "Runs subagents. Unset: the execution model."),
  "models.execution": optional(model, "Does the tasks. Unset: the chat's default model."),
  "models.execution_simple": optional(model, "Does the light tasks. Unset: the execution model."),
  "models.validation": optional(model, "Reviews. Unset: the planning model."),
  "models.uat": optional(model, "Tries slices. Unset: the validation model."),
  ...thinking,
  profile: optional(text, "A routing profile, or `auto` for the best that your logins allow. See `gsd profile`."),
  profiles: setting(profiles, {}, "Routing profiles of your own."),
  token_profile: optional(
    oneOf("budget", "balanced", "quality", "burn-max"),
    "Picks a tier for each stage. `quality` and `burn-max` give research a unit of its own; `burn-max` ends routing.",
  ),
  "dynamic_routing.enabled": optional(
    flag,
    "Choose each task's model by its size. Unset: only with `tier_models`, a `profile` or a `token_profile`.",
  ),
  "dynamic_routing.tier_models.light": optional(model, "Does small tasks. Unset: found among your provider's models."),
  "dynamic_routing.tier_models.standard": optional(model, "Does most tasks. Unset: likewise."),
  "dynamic_routing.tier_models.heavy": optional(model, "Does hard tasks, and takes over after a failed attempt."),
  "dynamic_routing.escalate_on_failure": setting(flag, true, "Go up a tier after each failed attempt."),
  "dynamic_routing.budget_pressure": setting(flag, true, "Go down a tier as the budget runs out."),
  "dynamic_routing.cross_provider": setting(flag, false, "Find tier models at all providers that you can call."),
  "dynamic_routing.capability_routing": setting(flag, true, "Within a tier, go by `modelOverrides` before price."),
  "dynamic_routing.hooks": setting(flag, true, "Hook units start on the light tier."),
  "dynamic_routing.allow_flat_rate_providers": setting(flag, false, "Use cheaper tiers on a subscription too."),
  flat_rate_providers: setting(list, [], "More providers that are paid by subscription."),
  disabled_model_providers: setting(list, [], "Providers that are never called."),
  modelOverrides: setting(overrides, {}, "Your own scores of models, for routing."),
  service_tier: optional(oneOf("priority", "flex"), "OpenAI's faster and dearer, or slower and cheaper, processing."),
  min_request_interval_ms: setting(count(0), 0, "The least time between two requests to one provider."),
  unit_cost_spike_multiplier: optional(amount, "No automatic retry once a unit has cost this many times the average."),
  language: optional(text, "The language in which models write to you. Code and commands stay as they are."),
  provider_retry_minutes: setting(amount, 10, "How long a provider that has answered before may be down."),
};
