import { promptsOf } from "../templates.ts";

export const say = promptsOf<{
  opening: "system" | "server" | "brief" | "history";
  news: "text";
  unit: "unitId" | "cwd" | "instructions" | "tools" | "brief" | "history";
  "no-unit": "id" | "taken" | "question" | "isLive";
  "unit-closed": "unitId" | "outcome" | "reason";
  "unit-running": "unitId";
  unanswered: never;
  declined: never;
  unconfirmed: "command";
  replan: "what";
  rework: "id" | "findings" | "isBlocking";
  "task-begun": "id" | "status";
  "no-findings": never;
  "no-decision": "id" | "kind";
  "next-id": "id";
  unsaved: "type";
  instructions: never;
}>("outside/messages");
