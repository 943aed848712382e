/** Reads what the common test runners, compilers and linters print. */
import type { KnownFailure } from "./model.ts";
import { clip, oneLine } from "./text.ts";

const FAILURES = [
  /^\s*not ok \d+ (?:- )?(?!.*# (?:TODO|SKIP))(.+)$/, // TAP
  /^\s*[✖✕×] (?!failing tests:|\d+ problems?)(.+?)(?: \(?[\d.]+ ?m?s\)?)?$/, // node:test, Jest, Vitest
  /^\s*● (?!Console)(.+)$/, // Jest
  /^\s*FAIL\s+(\S+\.[cm]?[jt]sx?(?: [>[].*)?)(?: \([\d.]+ m?s\))?$/, // Jest, Vitest
  /^\s*\(fail\) (.+?)(?: \[[\d.]+ms\])?$/, // Bun
  /^ {2,}\d+\) (.*[^:])$/, // Mocha
  /^(?:FAILED|ERROR) (\S+\.py\S*)/, // pytest
  /^(?:FAIL|ERROR): (\S+ \(.+\))/, // unittest
  /^\s*--- FAIL: (\S+)/, // Go
  /^FAIL\s+(\S+ \[(?:build|setup) failed\])/, // Go
  /^test (.+?)(?: \(line \d+\))? \.\.\. FAILED$/, // Cargo
  /^(error(?:\[E\d+\]: .+|: could not compile \S+))/, // rustc
  /^(\S+\.\w+)\(\d+,\d+\): (error .+)$/, // tsc
  /^(?:vet: )?(\S+\.\w+):\d+(?::\d+:|: (?=error)) ?(.+)$/, // Go, Ruff, mypy, GCC
  /^\s+\d+:\d+\s+(error\s.+)$/, // ESLint
];

/** The names of the failing tests and the compiler's or linter's errors, with no line numbers or timings. */
export function failureNames(output: string): string[] {
  return output.split("\n").flatMap((whole) => {
    const line = whole.slice(0, 500).trimEnd();
    for (const pattern of FAILURES) {
      const found = pattern.exec(line);
      if (found) return [oneLine(found.slice(1).join(": "))];
    }
    return [];
  });
}

const passedIn = (line: string): number => Number(/(\d+) passed/.exec(line)?.[1] ?? 0);

/** Each gives how many passing tests a line adds, or takes away. */
const COUNTS: [RegExp, (found: RegExpExecArray) => number][] = [
  [/^[#ℹ] pass\s+(\d+)$/, ([, count]) => Number(count)],
  // node:test reports a file that holds no tests as one that passed.
  [/^(?:ok \d+ -|✔) \S+\.[cm]?[jt]s(?: \([\d.]+ms\))?$/, () => -1],
  [/^\s*Tests:? .*\d+ (?:passed|skipped|failed|total|todo)/, ({ input }) => passedIn(input)],
  [/^\s*(\d+) pass(?:ing \(.*\))?$/, ([, count]) => Number(count)],
  [/^(?:=+ )?(?:\d+ \w+(?:, )?)+ in [\d.]+s/, ({ input }) => passedIn(input)],
  [/^Ran (\d+) tests? in /, ([, count]) => Number(count)],
  [/^OK \(.*skipped=(\d+)/, ([, count]) => -Number(count)],
  [/^test result: /, ({ input }) => passedIn(input)],
  [/^ok\s+\S+\s+(?:[\d.]+s|\(cached\))/, ({ input }) => (input.includes("[no tests to run]") ? 0 : 1)],
  [/^(?:=+ )?no tests ran|^No tests? (?:files )?found|\[no test files\]$/, () => 0],
];

/** How many tests passed (for Go: how many packages ran some). Undefined where the output does not say. */
export function passedCount(output: string): number | undefined {
  let total: number | undefined;
  for (const whole of output.split("\n")) {
    const line = whole.slice(0, 300).trimEnd();
    for (const [pattern, count] of COUNTS) {
      const found = pattern.exec(line);
      if (found) total = (total ?? 0) + count(found);
    }
  }
  return total === undefined ? undefined : Math.max(0, total);
}

/** The names that fail more often than they did. Two tests may share a name, so names are counted. */
function newFailures(names: string[], known: KnownFailure | undefined): string[] {
  const left = Map.groupBy(known?.names ?? [], (name) => name);
  return names.filter((name) => left.get(name)?.pop() === undefined);
}

/** Whether a failing run shows nothing beyond what was known. With no names on either side that has to be assumed. */
export function isKnownFailure(names: string[], known: KnownFailure | undefined): boolean {
  if (!known) return false;
  return names.length === 0 ? known.names.length === 0 : newFailures(names, known).length === 0;
}

const TROUBLE = /\b(error|fail(ed|ure)?|not ok|panic(ked)?|exception|traceback|assert\w*)\b|Error\b|[✖✕×●]/i;
const FRAME = /^\s+(at )?.*[( ]node:[\w/]+:\d+:\d+\)?$/;
const CONTEXT_LINES = 12;

/**
 * Output cut to about `budget` characters: its head, the lines from each error on, and its tail. Source code
 * speaks of errors everywhere, so in what `isListing` only a named test's failure counts as one.
 */
export function digest(output: string, budget: number, isListing = false): string {
  const all = output
    .trimEnd()
    .split("\n")
    .filter((line) => !FRAME.test(line.slice(0, 300)));
  const whole = all.join("\n");
  if (whole.length <= budget) return whole;
  const lines = all.map((line) => clip(line, Math.min(400, budget / 5)));
  const chosen = new Set<number>();
  let used = 0;
  const take = (indexes: Iterable<number>, share: number): void => {
    for (const index of indexes) {
      const line = lines[index];
      if (line === undefined || chosen.has(index)) continue;
      if (used + line.length > budget * share) return;
      chosen.add(index);
      used += line.length + 1;
    }
  };
  function* after(isStart: (line: string) => boolean): Generator<number> {
    for (const [index, line] of lines.entries()) {
      if (isStart(line)) for (let step = 0; step < CONTEXT_LINES; step++) yield index + step;
    }
  }
  const namesFailure = (line: string): boolean => failureNames(line).length > 0;
  const tellsOfTrouble = (line: string): boolean =>
    !isListing && TROUBLE.test(line) && !/^\s*(ok |✔|✓|# Subtest)/.test(line);
  take([...lines.keys()].reverse(), 0.25);
  take(lines.keys(), 0.35);
  take(after(namesFailure), 0.85);
  take(after(tellsOfTrouble), 1);
  take(lines.keys(), 1);
  const kept = [...chosen].sort((a, b) => a - b);
  return kept
    .map((index, position) => {
      const gap = index - (kept[position - 1] ?? -1) - 1;
      return `${gap > 0 ? `[… ${gap} lines …]\n` : ""}${lines[index]}`;
    })
    .join("\n");
}

/** Whether a failure says that a module or name is not there. */
export const isMissingCode = (output: string): boolean =>
  /MODULE_NOT_FOUND|Cannot find module|ModuleNotFound|ImportError|undefined: |unresolved import|does not provide an export/.test(
    output,
  );

/** Whether a failure says that another process has its port or database. */
export const isClash = (output: string): boolean =>
  /EADDRINUSE|AddrInUse|(address|port \S+) (is )?already in use|database is locked/i.test(output);
