import { amount, count, setting, text } from "./kinds.ts";

export const FLEET_SETTINGS = {
  "fleet.remote": setting(text, "origin", "The git remote through which a fleet's code travels."),
  "fleet.heartbeat_seconds": setting(count(10), 30, "A job whose worker is silent for this long goes to another."),
  "fleet.patience_minutes": setting(amount, 10, "A run stops after this long with no database, or with no worker."),
};
