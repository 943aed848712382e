/** Tells tests from code, by the conventions of JavaScript, Python, Go and Rust. */

const TEST_PATH =
  /^(?!(.*\/)?(src|lib)\/)(.*\/)?(spec|e2e)\/|(^|\/)(tests?|__tests__|__snapshots__|__mocks__|__fixtures__|testdata)\/|[._-](test|spec)(-d)?\.(?!ya?ml|json|md|txt)\w+$|(^|\/)(test[_-][^/]*\.(py|[cm]?[jt]s|sh)|(tests?|conftest)\.(py|[cm]?[jt]s|rs|sh))$|_tests\.(py|rs)$/;

export const isTestPath = (path: string): boolean => TEST_PATH.test(path);

export const isCodePath = (path: string): boolean =>
  /\.([cm]?[jt]sx?|py|go|rs|rb|java|kt|cs|php|swift|c|cc|cpp|h|hpp|sh|vue|svelte|ex|exs)$/.test(path);

/** A top-level `#[cfg(test)] mod name { … }`, ended by a brace in the first column as rustfmt writes it. */
const RUST_TEST_MODULE =
  /^#\[cfg\((?:all\()?test\b.*\]\s*(?:#\[.*\]\s*)*(?:pub(?:\(\w+\))? )?mod \w+\s*(?:;|\{[\s\S]*?^\})[ \t]*\r?\n?/gm;

export const rustTests = (source: string): string => (source.match(RUST_TEST_MODULE) ?? []).join("\n");

/** One version's code with another version's test modules. */
export const withRustTests = (code: string, testsFrom: string): string =>
  `${code.replace(RUST_TEST_MODULE, "").trimEnd()}\n\n${rustTests(testsFrom)}`;

export interface TestCensus {
  cases: number;
  assertions: number;
  skips: number;
}

const CASE = /(?<![.\w])(?:x?it|x?test)(?:\.\w+)*\s*[(`]|\bdef test|\bfunc (?:Test|Example|Fuzz)|#\[(?:\w+::)?test\b/g;
const ASSERTION =
  /\bassert\w*\s*[.(! ](?!from\b)|\bexpect\s*\(|\.should\b|\bt\.(?:Error|Fatal|Fail|is|ok|\w*[eE]qual|throws)|\brequire\.\w+\(|\braises\(/g;
const SKIP =
  /\b(?:it|test|describe|suite|t|this)\.(?:skip|todo|only)\b|\bx(?:it|test|describe)\(|["'`]\s*,\s*\{[^{}]{0,80}\b(?:skip|todo):\s*(?:true|["'])|\bpytest\.(?:mark\.)?(?:skip|xfail)\b|@(?:unittest\.)?(?:skip|expectedFailure)\b|\.skipTest\(|\bt\.Skip(?:f|Now)?\(|#\[ignore|\/\/go:build ignore/g;

export function census(source: string): TestCensus {
  const code = source.replace(/^[ \t]*(?:\/\/(?!go:)|#(?!\[)).*$/gm, "");
  const count = (pattern: RegExp): number => code.match(pattern)?.length ?? 0;
  return { cases: count(CASE), assertions: count(ASSERTION), skips: count(SKIP) };
}

/** How the new version of a test file asks less than the old one, if it does. */
export function weakening(before: string, after: string): string | undefined {
  const [was, is] = [census(before), census(after)];
  if (is.skips > was.skips) return `${is.skips - was.skips} more skipped`;
  if (is.cases < was.cases) return `${was.cases - is.cases} of ${was.cases} tests removed`;
  if (is.assertions < was.assertions) {
    return `${was.assertions - is.assertions} of ${was.assertions} assertions removed`;
  }
  return undefined;
}
