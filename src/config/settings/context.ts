import Type from "typebox";
import { count, flag, kind, list, oneOf, optional, setting } from "./kinds.ts";

const between = (minimum: number, maximum: number) =>
  kind(Type.Number({ minimum, maximum }), `a number from ${minimum} to ${maximum}`);

const names = Type.Optional(Type.Array(Type.String()));
const skillRules = kind(
  Type.Array(Type.Object({ when: Type.String(), use: names, prefer: names, avoid: names })),
  "a list of {when, use, prefer, avoid}",
);

export const CONTEXT_SETTINGS = {
  "context_management.observation_masking": setting(flag, true, "Hide old tool output once a session is long."),
  "context_management.observation_mask_turns": setting(count(1), 8, "The turns whose output always stays."),
  "context_management.tool_result_max_chars": setting(count(200), 800, "Old output up to this length is not hidden."),
  "context_management.compaction_threshold_percent": setting(
    between(0.5, 0.95),
    0.8,
    "The share of the window at which old turns give way to a hand-off note.",
  ),
  context_pause_threshold: setting(between(0, 100), 0, "Pause when a session fills this percentage. 0: never."),
  context_window_override: optional(count(1000), "The window of every model, in tokens."),
  context_selection: optional(
    oneOf("full", "smart"),
    "Whether briefs hold long files whole or in excerpts. Unset: `smart` under the `budget` profile.",
  ),
  "context_mode.enabled": setting(flag, true, "Offer the tools `exec` and `search_runs`."),
  "context_mode.exec_timeout_ms": setting(count(1), 30_000, "The time limit of `exec`, where the model gives none."),
  "context_mode.exec_stdout_cap_bytes": setting(count(1), 1_048_576, "How much of its output is kept on disk."),
  "context_mode.exec_digest_chars": setting(count(1), 300, "How much of it the model gets."),
  "context_mode.exec_env_allowlist": setting(list, [], "More environment variables that it may see."),

  "codebase.exclude_patterns": setting(
    list,
    [],
    "Folders, names or globs to keep out of the map and briefs' file lists.",
  ),
  "codebase.max_files": setting(count(1), 500, "The lines of `CODEBASE.md`."),
  "codebase.collapse_threshold": setting(count(1), 20, "A folder with more files gets one line."),

  always_use_skills: setting(list, [], "Skills, by name or absolute path, that every session gets whole."),
  prefer_skills: setting(list, [], "Skills that models are told to try first."),
  avoid_skills: setting(list, [], "Skills and optional tools that no model is offered."),
  skill_rules: setting(skillRules, [], "Which skills to load in which situation, given in your own words."),
  skill_discovery: setting(
    oneOf("auto", "suggest", "off"),
    "suggest",
    "Offer, name or ignore the bundled skills that fit the project.",
  ),
  skill_staleness_days: setting(count(0), 60, "A skill last used longer ago loses its line. 0: never."),
};
