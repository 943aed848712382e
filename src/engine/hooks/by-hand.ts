import type { PostUnitHook } from "../../config/settings/hooks.ts";
import { headOf } from "../../core/ids.ts";
import type { AnyUnit } from "../../core/model.ts";
import { isUnfinished } from "../../core/queue.ts";
import type { Stop } from "../../core/stops.ts";
import { ViewWriter } from "../../views/writer.ts";
import type { Crew } from "../crew.ts";
import { openPool } from "../workshop.ts";
import { objects, runHook } from "./session.ts";

/** Runs one hook because the user asked. Its verdict is reported and saved, and changes nothing of the work. */
export async function judgeByHand(
  crew: Crew,
  hook: PostUnitHook,
  subject: AnyUnit,
): Promise<{ message?: string; stop?: Stop; data?: object }> {
  const { store, repository, project, supervisor } = crew;
  const { isWindingDown } = supervisor;
  const id = headOf(subject.id);
  const [pool, views] = [openPool(repository, store), new ViewWriter(project.root, store)];
  const run = { ...crew, id, earlier: [], pool, views, isWindingDown, milestone: store.milestones.get(id) };
  const verdict = await runHook(run, hook, subject);
  if (!store.milestones.heads().some(isUnfinished)) await pool.drain();
  const command = `gsd run-hook ${hook.name} ${subject.type} ${subject.id}`;
  if (!verdict) return { stop: { kind: "attempts", cause: `The hook ${hook.name} gave no verdict.`, command } };
  const stop: Stop = { kind: "unmet", cause: `The hook ${hook.name} objects to ${subject.id}.`, command };
  const message = `Verdict: ${verdict.verdict}\n\n${verdict.report}`;
  return { message, data: verdict, stop: objects(verdict) ? stop : undefined };
}
