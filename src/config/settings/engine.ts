import { amount, count, flag, list, oneOf, optional, setting, text } from "./kinds.ts";

export const ENGINE_SETTINGS = {
  version: setting(count(1), 1, "The version of this format."),
  custom_instructions: setting(list, [], "Added to every session's system prompt."),

  setup_command: optional(text, "Prepares a worktree. Unset: discovered. Empty: nothing is run."),
  verification_commands: setting(list, [], "The project's checks. Empty: discovered."),
  verification_auto_fix: setting(flag, true, "Send a failed check back into the same session."),
  verification_max_retries: setting(count(0), 2, "How often, for each attempt."),
  verification_timeout_ms: setting(amount, 1_800_000, "The time limit of one check or set-up."),

  "reactive_execution.max_parallel": setting(count(1), 4, "Worker sessions at once. `--jobs` overrides it."),
  "phases.skip_research": setting(flag, false, "No research unit, whatever the profile."),
  "phases.skip_slice_research": setting(flag, false, "Refine a slice from its brief alone, without exploring."),
  "phases.progressive_planning": optional(
    flag,
    "Leave all slices but the first as sketches, or none. Unset: the planner decides.",
  ),
  "phases.reassess_after_slice": setting(flag, false, "Let the planner revisit the remaining work after each slice."),
  "phases.require_slice_discussion": setting(flag, false, "Ask you before each slice starts."),
  uat_dispatch: setting(flag, false, "Have a reviewer follow each slice's UAT script."),

  budget_ceiling: optional(amount, "Dollars for the whole project, over all runs."),
  budget_enforcement: setting(
    oneOf("warn", "pause", "halt"),
    "pause",
    "At the ceiling: say so, let running turns end, or stop at once.",
  ),
  per_unit_cost_cap_usd: setting(amount, 10, "An attempt ends when it has cost this much."),
  per_unit_turn_cap: setting(count(1), 200, "An attempt ends after this many turns."),
  "auto_supervisor.soft_timeout_minutes": setting(amount, 20, "An attempt is told to wrap up."),
  "auto_supervisor.idle_timeout_minutes": setting(
    amount,
    10,
    "A silent request is sent again; a command with no timeout of its own ends.",
  ),
  "auto_supervisor.hard_timeout_minutes": setting(amount, 30, "An attempt ends."),

  "sandbox.enabled": setting(flag, true, "Run commands in the operating system's sandbox."),
  "sandbox.env": setting(list, [], "More environment variables that commands may see. `*` matches any text."),
  "sandbox.allow_write": setting(list, [], "More folders that commands may write to."),
  "sandbox.allowed_domains": optional(list, "When set, the only hosts that commands can reach."),
};
