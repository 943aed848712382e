import assert from "node:assert/strict";
import test from "node:test";
import { formatDuration } from "../src/format.js";

test("writes hours, minutes and both", () => {
  assert.deepEqual([0, 45, 120, 90].map(formatDuration), ["0m", "45m", "2h", "1h 30m"]);
});
