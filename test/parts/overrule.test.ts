import { expect, test } from "vitest";
import { newMilestone, newTask } from "../../src/core/model.ts";
import { skip } from "../../src/engine/overrule.ts";
import { Store } from "../../src/store/store.ts";
import { temporaryFolder } from "../support/project.ts";

test("a task is found by its number alone, unless several slices have one", () => {
  const store = new Store(temporaryFolder());
  const slices = ["S01", "S02"].map((id) => ({ id, depends: [] }));
  const tasks = ["S01/T01", "S01/T02", "S02/T01"].map((id) => newTask({ id }));
  store.milestones.add(newMilestone({ id: "M001", slices, tasks }), { event: "added" });
  expect(() => skip(store, "T01", "why")).toThrow("T01 could be any of S01/T01, S02/T01");
  expect(skip(store, "t2", "why")).toEqual(["S01/T02"]);
  expect(skip(store, "M001/S02", "why")).toEqual(["S02/T01"]);
});
