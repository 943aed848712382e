import * as fc from "fast-check";
import { expect, test } from "vitest";
import { settingsChange } from "../../src/core/check-settings.ts";
import { classify } from "../../src/core/provider-faults.ts";
import { isTestPath, rustTests, weakening, withRustTests } from "../../src/core/test-files.ts";
import { digest, failureNames, isKnownFailure, passedCount } from "../../src/core/test-output.ts";

test.each([
  ["TAP", "ok 1 - fine\nnot ok 2 - adds\nnot ok 3 - later # TODO\n# pass 1", ["adds"], 1],
  ["node:test, with a file of no tests", "✔ test/a.test.js (31.2ms)\nℹ pass 1", [], 0],
  ["Jest", "  ● math › adds\nTests:       1 failed, 2 passed, 3 total", ["math › adds"], 2],
  ["Vitest", " FAIL  a.test.ts > adds\n      Tests  3 skipped (3)", ["a.test.ts > adds"], 0],
  ["Mocha", "    1) adds\n  4 passing (9ms)", ["adds"], 4],
  [
    "pytest",
    "FAILED tests/test_a.py::test_adds - assert 1 == 2\n1 failed, 5 passed in 0.12s",
    ["tests/test_a.py::test_adds"],
    5,
  ],
  ["unittest", "Ran 2 tests in 0.001s\n\nOK (skipped=2)", [], 0],
  ["Go", "--- FAIL: TestAdds (0.00s)\n    a_test.go:9: got 3\nok  \tm/b\t0.1s [no tests to run]", ["TestAdds"], 0],
  [
    "Cargo",
    "test a::adds ... FAILED\ntest result: FAILED. 2 passed; 1 failed\ntest result: ok. 1 passed; 0 failed",
    ["a::adds"],
    3,
  ],
  ["tsc", "src/a.ts(3,7): error TS2322: No.", ["src/a.ts: error TS2322: No."], undefined],
  ["an unknown tool", "something is off", [], undefined],
])("the output of %s gives its failures and how many passed", (_, output, failures, passed) => {
  expect([failureNames(output), passedCount(output)]).toEqual([failures, passed]);
});

test("a known failure excuses neither a namesake nor a crash", () => {
  const known = { names: ["adds"] };
  expect([["adds"], ["adds", "adds"], []].map((names) => isKnownFailure(names, known))).toEqual([true, false, false]);
});

test("a digest of anything keeps its last line and about its budget", async () => {
  await fc.assert(
    fc.property(fc.array(fc.oneof(fc.string(), fc.constant("Error: x".repeat(90))), { size: "large" }), (lines) => {
      const short = digest([...lines, "the end"].join("\n"), 1000);
      expect([short.endsWith("the end"), short.length < 2000]).toEqual([true, true]);
    }),
  );
});

test("source code that a command printed is cut in one place", () => {
  const code = Array.from({ length: 400 }, (_, at) => (at % 30 ? `step(${at});` : 'throw new Error("no");')).join("\n");
  const cuts = (isListing) => digest(code, 2000, isListing).match(/lines …/g).length;
  expect([cuts(true), cuts(false) > 1]).toEqual([1, true]);
});

test("tests are told from code in the usual layouts", () => {
  const tests = [
    "a.test.ts",
    "src/__tests__/a.js",
    "test/helper.js",
    "pkg/test_a.py",
    "conftest.py",
    "a_test.go",
    "x/testdata/in.txt",
    "tests/cli.rs",
    "src/tests.rs",
    "spec/a.js",
    "web/e2e/a.ts",
    "test.js",
  ];
  expect(
    [
      ...tests,
      "src/latest.js",
      "contest/a.py",
      "spec.md",
      "src/testing.go",
      "src/spec/parser.js",
      "api/openapi-spec.yaml",
    ].filter(isTestPath),
  ).toEqual(tests);
});

test("a Rust file's tests can be moved onto another version of its code", () => {
  const version = (number) =>
    `fn f() -> u8 {\n    ${number}\n}\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn t() {\n        assert_eq!(super::f(), ${number});\n    }\n}\n`;
  const mixed = withRustTests(version(1), version(2));
  expect([mixed.includes("    1\n"), rustTests(mixed)]).toEqual([true, rustTests(version(2))]);
});

test.each([
  ["def test_a():\n  assert a\n", "@pytest.mark.skip\ndef test_a():\n  assert a\n", "1 more skipped"],
  [
    "it('a', () => expect(a));\nit('b', () => expect(b));",
    "it('a', () => expect(a));\n// it('b', () => expect(b));",
    "1 of 2 tests removed",
  ],
  ["", "test('adds', () => add({ todo: 'buy milk' }));\n@pytest.mark.skipif(WINDOWS)", undefined],
  ["func TestA(t *T) { t.Fatal() }", "func TestA(t *T) { t.Fatal() }\nfunc TestB(t *T) {}", undefined],
])("a weakened test is named as such", (before, after, how) => expect(weakening(before, after)).toBe(how));

test("check settings are judged per key", () => {
  const manifest = (scripts, more = {}) =>
    JSON.stringify({ scripts: { test: "npm run unit", unit: "jest", start: "a", ...scripts }, ...more });
  expect(
    settingsChange("package.json", manifest(), manifest({ start: "b" }, { dependencies: { a: "1" } })),
  ).toBeUndefined();
  const { keys, restored } = settingsChange(
    "web/package.json",
    manifest(),
    manifest({ unit: "true", pretest: "rm -r test" }, { dependencies: { a: "1" } }),
  );
  expect([keys, JSON.parse(restored)]).toEqual([
    ["scripts.pretest", "scripts.unit"],
    JSON.parse(manifest({}, { dependencies: { a: "1" } })),
  ]);
  expect(
    settingsChange("pyproject.toml", "[project]\n", "[tool.pytest.ini_options]\naddopts = '-k nothing'\n").keys,
  ).toEqual(["tool.pytest"]);
});

const NOW = Date.parse("2030-01-01T00:00:00Z");

test.each([
  [429, { "retry-after": "30" }, "billing", { kind: "limit", until: NOW + 30_000 }],
  [429, { "retry-after": "Tue, 01 Jan 2030 01:00:00 GMT" }, "", { kind: "limit", until: NOW + 3_600_000 }],
  [
    429,
    {
      "x-ratelimit-reset-tokens": "6m0s",
      "x-ratelimit-remaining-tokens": "0",
      "x-ratelimit-reset-requests": "9h",
      "x-ratelimit-remaining-requests": "5",
    },
    "",
    { kind: "limit", until: NOW + 360_000 },
  ],
  [429, { "anthropic-ratelimit-tokens-reset": "2030-01-01T00:01:00Z" }, "", { kind: "limit", until: NOW + 60_000 }],
  [429, {}, "Usage limit. Try again in 3 hours 20 minutes.", { kind: "limit", until: NOW + 12_000_000 }],
  [
    400,
    {},
    "You have reached your API usage limits. You will regain access on 2030-01-02 at 00:00 UTC.",
    { kind: "limit", until: NOW + 86_400_000 },
  ],
  [429, {}, "Request too large for the model: Limit 30000, Requested 45000", { kind: "overflow" }],
  [429, {}, "Rate limit reached. Add a payment method under /account/billing", { kind: "limit" }],
  [400, {}, "Invalid schema: apiKey is not a string", { kind: "rejected" }],
  [403, {}, "Your input was flagged", { kind: "rejected" }],
  [429, {}, "insufficient_quota", { kind: "billing" }],
  [429, {}, "invalid api key?", { kind: "limit" }],
  [401, {}, "rate limit", { kind: "login" }],
  [529, {}, "billing system overloaded", { kind: "transient" }],
  [400, {}, "Unknown parameter", { kind: "rejected" }],
  [200, {}, "terminated", { kind: "transient" }],
])("status %i with %j and %j is classified by status and headers first", (status, headers, message, fault) => {
  expect(classify({ status, headers, message, isOverflow: false }, NOW)).toEqual(fault);
});

test("no header or text gives a wait that is not a number", async () => {
  await fc.assert(
    fc.property(fc.string(), fc.string(), (value, text) => {
      const { until = 0 } = classify(
        { status: 429, headers: { "retry-after": value, "retry-after-ms": value }, message: `retry in ${text}` },
        NOW,
      );
      expect(Number.isFinite(until)).toBe(true);
    }),
  );
});
