import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { awaitsAnswer } from "../../core/stops.ts";
import { type Account, accountOf, renderAccount, renderStop } from "../../report/account.ts";
import { lines } from "../../report/layout.ts";
import { milestoneInHand } from "../../report/outlook.ts";
import { progressOf } from "../../report/progress.ts";
import { renderRoadmap, roadmapOf } from "../../report/roadmap.ts";
import { type FlowOutline, unfinishedOutlines } from "../../workflow/state.ts";
import { type Context, handler } from "../command.ts";
import { readStore } from "../open-store.ts";

const NOTHING_YET = "No milestone yet. Start one with `gsd auto <spec>`.";
export const NOT_MIGRATED = "This project's plans are GSD v1's, in .planning/. Import them first: `gsd migrate`.";

type Status = Partial<Account & { alsoOpen: string[]; workflows: FlowOutline[]; needsMigration: true }> | null;

export const status = handler({
  async run({ milestone, follow }: { milestone?: string; follow?: boolean }, context: Context): Promise<Status> {
    const { project, store } = await readStore(context.cwd);
    if (follow && store.runs.live()) {
      const unfollow = context.follow(store);
      while (store.runs.live() && !context.signal.aborted) await sleep(200);
      unfollow();
    }
    const id = (!milestone && store.runs.last()?.options.milestoneId) || milestoneInHand(store, milestone);
    const alsoOpen = store.milestones.heads().filter((head) => head.status === "open" && head.id !== id);
    const account = id ? { ...accountOf(store, id), alsoOpen: alsoOpen.map((head) => head.id) } : null;
    const workflows = milestone ? [] : unfinishedOutlines(store);
    if (workflows.length > 0) return { ...account, workflows };
    return account ?? (existsSync(join(project.root, ".planning")) ? { needsMigration: true } : null);
  },
  render(result) {
    const { id, alsoOpen = [], workflows = [], needsMigration } = result ?? {};
    if (needsMigration) return NOT_MIGRATED;
    const text = lines(
      id && renderAccount(result as Account),
      alsoOpen.length > 0 && `Also open: ${alsoOpen.join(", ")} (gsd status <id>)`,
      ...workflows.map(
        ({ id, name, status }) =>
          `The workflow ${id} ${name} is ${status} (gsd workflow ${status === "stopped" ? "resume" : "status"} ${id})`,
      ),
    );
    return text || NOTHING_YET;
  },
});

export const read = handler({
  async run({ what, project }: { what: "progress" | "roadmap"; project?: string }, { cwd }: Context) {
    const { store } = await readStore(resolve(cwd, project ?? "."));
    const { progress, heads } = progressOf(store);
    return what === "progress" ? progress : { milestones: heads.map(({ id }) => roadmapOf(store, id)) };
  },
  render(result) {
    if (!("phase" in result)) return result.milestones.map(renderRoadmap).join("\n\n") || NOTHING_YET;
    const counts = (["milestones", "slices", "tasks"] as const).map(
      (what) => `${result[what].done}/${result[what].total} ${what}`,
    );
    return `${counts.join(", ")}\nPhase: ${result.phase}\nNext: ${result.nextAction}`;
  },
});

export const questions = handler({
  run: async (_: unknown, { cwd }: Context) => (await readStore(cwd)).store.questions.open(),
  render: (open) =>
    open.map((question) => `${question.id}. ${renderStop(awaitsAnswer(question))}`).join("\n\n") ||
    "No question is open.",
});
