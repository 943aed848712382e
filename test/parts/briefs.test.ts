import { expect, test } from "vitest";
import { gist } from "../../src/agent/briefs/review.ts";

test("the reviewer is shown the values of a TAP failure, also where they stand below their keys", () => {
  const output =
    "not ok 1 same\n  ---\n    expected: |-\n      { tag: [ 'a' ] }\n    actual: |-\n      { tag: 'a' }\n  ...";
  expect(gist(output)).toBe("expected: { tag: [ 'a' ] } actual: { tag: 'a' }");
});
