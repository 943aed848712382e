import { count, flag, setting } from "./kinds.ts";

export const CONTEXT_SETTINGS = {
  "context_management.observation_masking": setting(flag, true, "Hide old tool output once a session is long."),
  "context_management.observation_mask_turns": setting(count(1), 8, "The turns whose output always stays."),
};
