import assert from "node:assert/strict";
import test from "node:test";
import { parseDuration } from "../src/parse.js";

test("reads hours, minutes and both", () => {
  assert.deepEqual(["45m", "2h", "1h30m"].map(parseDuration), [45, 120, 90]);
});

test("throws on anything else", () => {
  for (const text of ["", "90", "soon"]) assert.throws(() => parseDuration(text), /not a duration/);
});
