import { expect, test } from "vitest";
import { withId } from "../../src/core/ids.ts";
import { wordsOf } from "../../src/ui/job.ts";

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
