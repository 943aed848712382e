import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { describe, test } from "vitest";
import { crashProject, expectRecovery, killAt, referenceRun } from "../support/crashes.ts";

/** More than a run has. Those past its end are skipped. */
const MOST_POINTS = 700;
const MOMENTS = await fc.sample(fc.noBias(fc.integer({ min: 0, max: 1000 })), { numRuns: 200 });

describe("a killed run resumes to the same tree, with one commit for each task", () => {
  const reference = {};

  test("when it is left alone", async () => {
    Object.assign(reference, await referenceRun());
    if (reference.points > MOST_POINTS) throw new Error(`A run now has ${reference.points} points. Raise MOST_POINTS.`);
  });

  test.for(Array.from({ length: MOST_POINTS }, (_, at) => at + 1))(
    "at point %i of its store writes and git calls",
    async (point, { skip }) => {
      skip(point > reference.points);
      const project = await crashProject();
      await killAt(project, point);
      await expectRecovery(project, reference.tree, `point ${point}`);
    },
  );

  test.for(MOMENTS)("at %i thousandths of its time", async (share) => {
    const project = await crashProject();
    const run = project.start(["auto", "spec.md"]);
    await Promise.race([run, sleep((reference.ms * share) / 1000)]);
    run.kill();
    await run;
    await expectRecovery(project, reference.tree, `moment ${share}`);
  });
});
