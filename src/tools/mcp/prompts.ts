import { promptsOf } from "../../agent/templates.ts";

export const prompt = promptsOf<
  Record<"summary" | "tool-resources" | "tool-any", never> & {
    untrusted: "name" | "file";
    "not-for-model": "name";
    "sign-in": "name";
    failed: "name" | "why";
    catalogue: "tool" | "tools";
    "no-tool": "tool";
  }
>("tools/mcp");
