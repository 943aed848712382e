import { flag, oneOf, setting } from "./kinds.ts";

export const TERMINAL_SETTINGS = {
  widget_mode: setting(oneOf("full", "small", "min", "off"), "full", "The size of the live widget in the chat."),
  auto_visualize: setting(flag, false, "Open the dashboard when a run from the chat delivers a milestone."),
  show_token_cost: setting(flag, false, "Show the project's total cost in the chat's footer."),
  forensics_dedup: setting(flag, false, "`gsd forensics --issue` first looks for issues and pull requests like it."),
  planning_depth: setting(oneOf("light", "deep"), "light", "`deep` adds four research notes to an interview."),
  discuss_preparation: setting(flag, true, "An interview studies the code before it asks."),
  discuss_depth: setting(oneOf("quick", "standard", "thorough"), "standard", "How closely."),
  discuss_web_research: setting(flag, true, "An interview may use the web."),
  "discussion.question_mode": setting(
    oneOf("dialog", "chat"),
    "dialog",
    "`chat` lists a question's options and takes a typed answer.",
  ),
};
