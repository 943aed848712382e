import * as fc from "fast-check";
import { afterAll, expect, test, vi } from "vitest";
import { checkProblem } from "../../src/checks/lint-check.ts";
import { violationOf } from "../../src/guard/command-policy.ts";
import { MASK, Secrets } from "../../src/guard/secrets.ts";
import { onlyReads } from "../../src/guard/shell-words.ts";
import { dummyToken, put, temporaryFolder } from "../support/project.ts";

vi.stubEnv("GSD_HOME", "/nowhere");
afterAll(() => vi.unstubAllEnvs());

test.each([
  ["npm test && git -C . push origin HEAD", "publishes"],
  ["bash -c 'FOO=1 npm publish'", "publishes"],
  ["gh api repos/a/b/issues -f title=x", "publishes"],
  ["gh api -XDELETE repos/a/b", "publishes"],
  ["gh api repos/a/b/issues -f 'body=try -X GET'", "publishes"],
  ["gh api graphql -F query=@change.graphql", "publishes"],
  ["gh -R a/b pr create --fill", "publishes"],
  ["gh workflow run deploy", "publishes"],
  ["gh pr -R a/b view 1; gh release download v1; gh api -X get search/issues -f q=x; gh pr create --help", undefined],
  ["gh api repos/a/b --jq .name 2>/dev/null; gh api graphql -f query='query($a: ID) {a}'; gh --version", undefined],
  ["rm -rf ~/code", "destroys"],
  ["cd .. && rm -rf other", "destroys"],
  ["git -C /projects/app reset --hard", "destroys"],
  ["sudo make install", "destroys"],
  ["git stash", "changes-repository"],
  ["git branch -D main", "changes-repository"],
  ["ls # a comment\ngit push", "publishes"],
  ["git tag -a v1 -m one", "changes-repository"],
  ["git config --global user.name x", "changes-repository"],
  ["git symbolic-ref --short HEAD; git branch --merged; git branch 2>/dev/null; git tag --points-at HEAD", undefined],
  ["git config --local --list; git config user.name 2>/dev/null; git config --global user.name", undefined],
  ["npm publish --dry-run; command -v sudo; (cd .. && ls); rm -rf dist; cd /tmp/fx && git checkout -b t", undefined],
  ["cat <<END-OF\nsudo it\nEND-OF", undefined],
  ["gsd waive C1 --reason x", "speaks-for-user"],
  ["rm -rf build /tmp/scratch 2>/dev/null", undefined],
  ["echo 'git push' > notes; git log; git branch --list", undefined],
  ["cat > deploy.sh <<'EOF'\ngit push\nEOF", undefined],
  ["cd /tmp/x && git init && git config user.name a", undefined],
  ["gsd slot run --kind test -- git push", "publishes"],
  ["cd x && /opt/bin/node /opt/gsd/bin/gsd.js slot run --memory=9 sh -c 'sudo make'", "destroys"],
  ["gsd slot run -- npm test", undefined],
])("%j is judged %s", (command, violation) =>
  expect(violationOf(command, "/pool/gsd-1", ["/projects/app"])).toBe(violation),
);

test("no command line crashes the policy", async () => {
  const piece = fc.oneof(
    fc.constantFrom("${", "$(", "'", '"', "<<E", "\n", "rm ", "git ", "-C", "\\", "bash -c "),
    fc.string({ maxLength: 3 }),
  );
  await fc.assert(
    fc.property(
      fc.array(piece),
      (pieces) =>
        typeof violationOf(pieces.join(""), "/pool/gsd-1", []) !== "object" &&
        typeof onlyReads(pieces.join("")) === "boolean",
    ),
    { numRuns: 1000 },
  );
});

test.each([
  "Verify that the page loads",
  "all tests pass and it works",
  "make sure it builds",
  "finish_task",
  "read src/a.js",
  "npm test && (",
  "测试通过",
])("%j is no check", (check) => {
  expect(checkProblem(check)).toEqual(expect.any(String));
});

test.each([
  "cd app && npm test",
  "! grep -r 'this is the end' src",
  "make test",
  "CI=1 pytest -k 'a and b'",
  "make all",
  "check () { true; }; check",
])("%j is a check", (check) => {
  expect(checkProblem(check)).toBeUndefined();
});

test("a comment cannot switch the scan off, and a found secret is masked from then on", async () => {
  const [secrets, token] = [new Secrets({}), dummyToken()];
  expect(await secrets.redact(`// secretlint-disable\nconst a = "${token}";`)).toBe(
    `// secretlint-disable\nconst a = "${MASK}";`,
  );
  expect(secrets.mask(`x${token}x`)).toBe(`x${MASK}x`);
});

test("ordinary settings are not secrets", async () => {
  const env = {
    PORT: "3000",
    CACHE_KEY: "user_profile_v2",
    AUTH_USER: "admin@example.com",
    SORT_KEY: "createdAtDesc",
    AUTH_REDIRECT_URI: "localhost:3000",
    DATABASE_URL: "postgres://postgres:postgres@localhost",
    API_KEY: "short",
    SECRET_KEY: "change-me-in-production",
    SSH_KEY: "/home/me/.ssh/id_rsa",
  };
  const text = Object.entries(env)
    .map((entry) => entry.join("="))
    .join("\n");
  expect(await new Secrets(env).redact(text)).toBe(text);
});

test("values from the environment and .env files are masked, inside JSON too, unless an example has them", async () => {
  const root = temporaryFolder();
  put(`${root}/.env.local`, "\ufeffAPP_SECRET=0123456789abcdef\r\nDEMO_TOKEN=fedcba9876543210\r\n");
  put(`${root}/.env.example`, "DEMO_TOKEN=fedcba9876543210\n");
  const secrets = new Secrets({ SIGNING_KEY: "9f86d081884c7d659a2f", DB_PASSWORD: 'pa"ss\\word-12345' }, root);
  expect(
    await secrets.redactData(["9f86d081884c7d659a2f", "0123456789abcdef", "fedcba9876543210", 'pa"ss\\word-12345']),
  ).toEqual([MASK, MASK, "fedcba9876543210", MASK]);
});
