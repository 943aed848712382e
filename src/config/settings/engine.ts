import Type from "typebox";
import { amount, count, flag, kind, list, model, oneOf, optional, setting, text } from "./kinds.ts";

export const ENGINE_SETTINGS = {
  version: setting(count(1), 1, "The version of this format."),
  custom_instructions: setting(list, [], "Added to every session's system prompt."),

  setup_command: optional(text, "Prepares a worktree. Unset: discovered. Empty: nothing is run."),
  verification_commands: setting(list, [], "The project's checks. Empty: discovered."),
  verification_auto_fix: setting(flag, true, "Send a failed check back into the same session."),
  verification_max_retries: setting(count(0), 2, "How often, for each attempt."),
  verification_source_exclude_paths: setting(
    list,
    [],
    "Globs of files that no check reads. A change to them alone reruns no project check.",
  ),
  "runtime.contract.path": setting(
    text,
    "script/local-runtime",
    "A folder whose `AGENT.md` and `README.md` say how to run the project.",
  ),
  "runtime.contract.entry": optional(text, "The script in it. Unset: `runtime.mjs`, `.js`, `.ts` or `.sh`."),
  verification_timeout_ms: setting(amount, 1_800_000, "The time limit of one check or set-up."),

  "reactive_execution.enabled": setting(flag, true, "Off: one task at a time."),
  "reactive_execution.max_parallel": setting(count(1), 4, "Worker sessions at once. `--jobs` overrides it."),
  "slice_parallel.enabled": optional(
    flag,
    "Off: one slice at a time. Unset: any number, and one in an imported milestone.",
  ),
  "slice_parallel.max_workers": optional(count(1), "Slices at once. Unset: 2 where `enabled` is true."),
  "phases.skip_research": setting(flag, false, "No research unit, whatever the profile."),
  "phases.skip_slice_research": setting(flag, false, "Refine a slice from its brief alone, without exploring."),
  "phases.progressive_planning": optional(
    flag,
    "Leave all slices but the first as sketches, or none. Unset: the planner decides.",
  ),
  "phases.reassess_after_slice": setting(flag, false, "Let the planner revisit the remaining work after each slice."),
  "phases.skip_reassess": setting(flag, false, "Never do that, whatever else is set."),
  "phases.skip_milestone_validation": setting(
    flag,
    false,
    "Run the last checks, but no reviewer. Criteria end as `unreviewed`.",
  ),
  "phases.mid_execution_escalation": setting(
    flag,
    true,
    "Workers may ask you. Off: they are told to decide, and to say what they chose.",
  ),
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
  "auto_supervisor.model": optional(model, "Takes the attempt over from then on. Unset: its own model goes on."),
  "auto_supervisor.idle_timeout_minutes": setting(amount, 10, "A silent request is sent again."),
  "auto_supervisor.stalled_tool_timeout_minutes": optional(
    amount,
    "A command with no timeout of its own ends. Unset: the idle timeout.",
  ),
  "auto_supervisor.global_idle_timeout_minutes": setting(
    kind(Type.Number({ minimum: 0 }), "a number from 0"),
    0,
    "Say so when a run has done nothing for this long. 0: never.",
  ),
  "auto_supervisor.hard_timeout_minutes": setting(amount, 30, "An attempt ends."),

  "tool_call_loop_guard.enabled": setting(flag, true, "Refuse tool calls that go round in circles."),
  "tool_call_loop_guard.identical_args.enabled": setting(flag, true, "Refuse a call that keeps giving one result."),
  "tool_call_loop_guard.identical_args.max_consecutive_calls": setting(count(1), 2, "How many such calls are run."),
  "tool_call_loop_guard.repeated_tool.enabled": optional(
    flag,
    "Refuse long runs of calls to one tool. Unset: only where a cap is set.",
  ),
  "tool_call_loop_guard.repeated_tool.default_cap": optional(count(1), "Calls in a row. Unset: 6."),
  "tool_call_loop_guard.repeated_tool.repeatable_cap": optional(
    count(1),
    "The same for the file tools, `search` and `bash`. Unset: 15.",
  ),
  "tool_call_loop_guard.repeated_tool.exempt_tools": setting(list, [], "Tools with no such cap."),

  "sandbox.enabled": setting(flag, true, "Run commands in the operating system's sandbox."),
  "sandbox.env": setting(list, [], "More environment variables that commands may see. `*` matches any text."),
  "sandbox.allow_write": setting(list, [], "More folders that commands may write to."),
  "sandbox.allowed_domains": optional(list, "When set, the only hosts that commands can reach."),
};
