import { promptsOf } from "../templates.ts";

export const say = promptsOf<{
  opening: "system" | "server" | "brief" | "history";
  news: "text";
}>("outside/messages");
