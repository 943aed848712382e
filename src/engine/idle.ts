import { duration } from "../core/text.ts";
import { notice, type Run } from "./run.ts";

export const SILENCE = "Nothing has happened";

/** Says so when a run has recorded nothing for as long as the user wants to be told. Saying it starts the time anew. */
export function noteIdleness(run: Run): void {
  const limitMs = run.preferences["auto_supervisor.global_idle_timeout_minutes"] * 60_000;
  const idleMs = limitMs > 0 ? Date.now() - (run.store.lastActivity() ?? Date.now()) : 0;
  if (idleMs > limitMs) notice(run, `${SILENCE} for ${duration(idleMs)}. \`gsd status\` shows what the run waits for.`);
}
