import { amount, flag, list, oneOf, optional, setting, text } from "./kinds.ts";

export const REMOTE_SETTINGS = {
  auto_report: setting(flag, true, "Write an HTML report to `.gsd/reports` when a milestone is delivered."),
  "notifications.enabled": setting(flag, true, "Send notifications: to the desktop, the terminal, cmux and the chat."),
  "notifications.on_milestone": setting(flag, true, "When a milestone is delivered."),
  "notifications.on_complete": setting(flag, true, "When any other run of a minute or more finishes."),
  "notifications.on_error": setting(flag, true, "When a run is blocked or fails."),
  "notifications.on_budget": setting(flag, true, "When 80% of the budget is spent, and when all of it is."),
  "notifications.on_attention": setting(flag, true, "When a question is asked, or a run has gone silent."),
  "notifications.local_bell": setting(flag, false, "Also ring the terminal's bell."),
  "remote_questions.channel": optional(oneOf("slack", "discord", "telegram"), "The chat service that gets questions."),
  "remote_questions.channel_id": optional(text, "The channel or chat. No other is obeyed."),
  "remote_questions.allowed_users": setting(list, [], "Ids of the only users who are obeyed. Empty means all there."),
  "remote_questions.timeout_minutes": setting(amount, 5, "How long a run waits for an answer, from 1 to 30."),
  "remote_questions.poll_interval_seconds": setting(amount, 5, "How often the chat is read, from 2 to 30."),
  "cmux.enabled": setting(flag, false, "Use cmux when gsd runs inside it."),
  "cmux.notifications": setting(flag, true, "Notify through cmux instead of the desktop."),
  "cmux.sidebar": setting(flag, true, "Show a run's progress in its sidebar."),
  "cmux.splits": setting(flag, false, "Follow each run in a split of its own."),
  "cmux.browser": setting(flag, false, "Open reports and the web interface in its browser."),
  "cmux.vault": setting(flag, false, "[List saved chats](terminal.md#cmux) in its Vault."),
  "cmux.resume": setting(flag, false, "Let it reopen a pane's chat when it restarts."),
};
