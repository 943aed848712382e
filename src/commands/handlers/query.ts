import { existsSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../../core/stops.ts";
import { progressOf } from "../../report/progress.ts";
import { activeIds } from "../../store/workers.ts";
import { type Context, handler } from "../command.ts";
import { readStore } from "../open-store.ts";

export const query = handler({
  async run(_: unknown, { cwd }: Context) {
    const { project, store } = await readStore(cwd);
    const { progress, heads, step } = progressOf(store);
    if (progress.phase === "pre-planning" && !progress.activeMilestone && !existsSync(join(project.root, ".gsd"))) {
      throw new UserError("This project has no milestone yet. Start one with `gsd auto <spec>`.");
    }
    const { phase, activeMilestone, activeSlice, activeTask, blockers, nextAction } = progress;
    const count = (what: "milestones" | "slices" | "tasks"): object => ({
      done: progress[what].done,
      total: progress[what].total,
    });
    const registry = heads.map(({ id, title, status, dependsOn }) => ({
      id,
      title,
      status:
        { delivered: "complete", parked: "parked" }[status as string] ??
        (id === activeMilestone?.id ? "active" : "pending"),
      dependsOn,
    }));
    const last = heads.findLast(({ status }) => status === "delivered");
    const live = store.runs.live();
    const answers = activeMilestone ? store.questions.answered(activeMilestone.id) : [];
    return {
      state: {
        phase,
        activeMilestone,
        activeSlice,
        activeTask,
        blockers,
        nextAction,
        registry,
        recentDecisions: answers.slice(-5).map(({ question, answer }) => `${question} ${answer}`),
        progress: { milestones: count("milestones"), slices: count("slices"), tasks: count("tasks") },
        lastCompletedMilestone: last && { id: last.id, title: last.title },
      },
      next: step
        ? { action: "dispatch", unitType: step.type, unitId: step.id }
        : { action: "stop", reason: blockers[0] ?? (activeMilestone ? "It waits for you." : "No milestone is open.") },
      cost: {
        workers: activeIds(store).map((id) => ({
          milestoneId: id,
          pid: live?.pid,
          state: "running",
          cost: store.attempts.spend(id).cost,
          lastHeartbeat: store.lastActivity(),
        })),
        total: store.attempts.spend().cost,
      },
    };
  },
  render: (result) => JSON.stringify(result),
});
