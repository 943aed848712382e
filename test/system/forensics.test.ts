// The real `gh` against a stand-in for GitHub.
import { expect, test } from "vitest";
import { withGitHub } from "../support/github.ts";
import { bash, done, files } from "../support/model.ts";
import { dummyToken, newProject } from "../support/project.ts";

test("forensics files an issue only when told to, with no local path, and not beside one like it", async () => {
  const project = await newProject({
    script: ({ name }) => name && [...files("a"), bash("echo 'echo /home/someone/notes' > src/a.sh"), done()],
    preferences: { verification_auto_fix: false, forensics_dedup: true },
  });
  const github = await withGitHub(project);
  project.sh("git remote set-url origin https://elsewhere.localhost/other/place.git");
  github.add("issues", { title: "A worker's check fails for ever", state: "closed" });
  github.add("issues", { title: "The dashboard fails to open" });
  await project.auto(10);
  const file = (code, title, ...flags) => project.gsd(code, "forensics", "--repo=acme/app", "--issue", title, ...flags);

  const { output } = await file(1, "Check fails three times for the worker", "--yes");
  expect(output).toMatch(/issues\/1 +closed +A worker's check[\s\S]*--anyway/);
  expect(output).not.toContain("dashboard");
  expect((await file(1, "Delivery hangs")).output).toMatch(/3 attempts failed[\s\S]*--yes/);
  expect((await file(1, `It leaks ${dummyToken()}`, "--yes")).output).toContain("Not published");
  expect(github.writes).toEqual([]);

  expect((await file(0, "Check fails for the worker", "--anyway", "--yes")).stdout).toContain("issues/3");
  expect(github.issues[2].body).toContain("3 attempts failed");
  expect(github.issues[2].body).not.toContain("/home/");
  project.prefer({});
  await file(0, "Check fails for the worker", "--yes");
});
