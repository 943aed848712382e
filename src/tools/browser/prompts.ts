import { promptsOf } from "../../agent/templates.ts";

export const prompt = promptsOf<
  Record<
    | `tool-${"open" | "act" | "read" | "capture" | "mock"}`
    | "guide"
    | "no-page"
    | "no-tab"
    | "none"
    | "cannot-write"
    | "bad-name",
    never
  > & {
    "no-start": "why";
    "no-device": "device" | "nearest";
    "not-saved": "name";
    needs: "what" | "field";
    hung: "seconds";
    "step-failed": "number" | "page";
    page: "why" | "title" | "url" | "tabs" | "news" | "snapshot" | "isCut";
    absent: "text";
    saved: "file";
    diff: "pixels" | "percent" | "file";
    resized: "before" | "after";
    mocks: "patterns";
  }
>("tools/browser");
