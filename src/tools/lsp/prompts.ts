import { promptsOf } from "../../agent/templates.ts";

export const prompt = promptsOf<
  Record<"tool" | "nothing" | "clean" | "no-answer" | "cannot-write" | "needs-name" | "moves-files", never> & {
    guide: "extensions" | "mayWrite";
    "no-server": "path";
    "no-file": "path";
    "no-symbol": "symbol" | "line";
    ended: "program" | "output";
    slow: "seconds";
    problems: "problems";
    renamed: "count" | "files";
    more: "count";
  }
>("tools/lsp");
