import { amount, model, oneOf, optional, setting, text } from "./kinds.ts";

export const MODEL_SETTINGS = {
  "models.planning": optional(model, "Plans and refines. Unset: the chat's default model."),
  "models.research": optional(model, "Researches and drafts specs. Unset: the planning model."),
  "models.discuss": optional(model, "Interviews, and sorts your notes. Unset: the planning model."),
  "models.completion": optional(model, "Small chores. Unset: the execution model."),
  "models.subagent": optional(model, "Runs subagents. Unset: the execution model."),
  "models.execution": optional(model, "Does the tasks. Unset: the chat's default model."),
  "models.validation": optional(model, "Reviews. Unset: the planning model."),
  "models.uat": optional(model, "Tries slices. Unset: the validation model."),
  "dynamic_routing.tier_models.heavy": optional(model, "Takes over a unit after a failed attempt."),
  token_profile: optional(
    oneOf("budget", "balanced", "quality", "burn-max"),
    "`quality` and `burn-max` give research a unit of its own.",
  ),
  service_tier: optional(oneOf("priority", "flex"), "OpenAI's faster and dearer, or slower and cheaper, processing."),
  language: optional(text, "The language in which models write to you. Code and commands stay as they are."),
  provider_retry_minutes: setting(amount, 10, "How long a provider that has answered before may be down."),
};
