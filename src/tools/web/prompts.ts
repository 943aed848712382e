import { promptsOf } from "../../agent/templates.ts";

export const prompt = promptsOf<
  Record<"tool-search" | "tool-read" | "tool-docs" | "nothing", never> & {
    "no-key": "variables";
    failed: "who" | "why";
    "too-large": "megabytes";
    redirects: "most";
    unreadable: "type";
    more: "page" | "next" | "length";
    "no-library": "library";
    docs: "docs" | "others";
    ask: "query" | "since";
  }
>("tools/web");
