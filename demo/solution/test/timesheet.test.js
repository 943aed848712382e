import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import test from "node:test";

const run = (input) => spawnSync(process.execPath, ["bin/timesheet.js"], { input, encoding: "utf8" });

test("adds up each label, longest first", () => {
  assert.equal(
    run("45m mail\n1h30m writing\n30m writing\n").stdout,
    "     2h  writing\n    45m  mail\n 2h 45m  total\n",
  );
});

test("names the line that it cannot read", () => {
  const { status, stderr } = run("1h mail\nsoon lunch\n");
  assert.equal(status, 1);
  assert.match(stderr, /^Line 2: /);
});
