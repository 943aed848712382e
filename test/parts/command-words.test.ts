import { expect, test } from "vitest";
import { wordsOf } from "../../src/commands/words.ts";
import { withId } from "../../src/core/ids.ts";
import { asksForJson, parseCommandLine } from "../../src/ui/cli/parse.ts";

test.each([
  [`quick rename "a b" to 'c'`, ["quick", "rename", '"a b"', "to", "'c'"]],
  [`quick "fix the user's name" --model a/b`, ["quick", "fix the user's name", "--model", "a/b"]],
  [`queue add "an idea"`, ["queue", "add", "an idea"]],
  [`waive C1 C2 --reason "not now"`, ["waive", "C1", "C2", "--reason", "not now"]],
  [`auto "my spec.md"`, ["auto", "my spec.md"]],
  ["steer first\nsecond", ["steer", "first\n", "second"]],
])("quotes group an argument, and stay in free text: %s", (line, words) => {
  expect(wordsOf(line)).toEqual(words);
});

test("a milestone's random suffix may be left out unless two share the number", () => {
  const all = [{ id: "M001-abc123" }, { id: "M002-aaaaaa" }, { id: "M002-bbbbbb" }];
  expect(["m1", "M002", "M002-BBBBBB"].map((reference) => withId(all, reference))).toEqual([all[0], undefined, all[2]]);
});

test.each([
  ["--model a/b auto spec.md", { kind: "command", args: { model: "a/b", spec: "spec.md" } }],
  ["headless --resume M001", { kind: "command", args: { resume: "M001" } }],
  ["--resume status", { kind: "chat" }],
  ["--constructor status", { kind: "chat" }],
  ["--mode=mcp", { kind: "mcp" }],
  ["--model a/b --mode acp -c", { kind: "acp", flags: ["--model", "a/b", "-c"] }],
  ["-p -- --mode mcp", { kind: "chat" }],
])("flags may come before the command, or choose a server: %s", (line, invocation) => {
  expect(parseCommandLine(line.split(" "))).toMatchObject(invocation);
});

test("only a flag asks for an error as JSON, and never a word of free text", () => {
  const lines = [
    "x --json",
    "x --output-format json",
    "x --output-format=stream-json",
    "quick add json",
    "x -- --json",
  ];
  expect(lines.map((line) => asksForJson(line.split(" ")))).toEqual([true, true, true, false, false]);
});
