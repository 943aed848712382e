import { isCalled, tailOf, tidyId } from "../../core/ids.ts";
import { UserError } from "../../core/stops.ts";
import { openMilestone } from "../../engine/controls.ts";
import { attemptRefs } from "../../git/refs.ts";
import { Repository } from "../../git/repository.ts";
import { type Context, handler } from "../command.ts";
import { openStore } from "../open-store.ts";

export const diff = handler({
  async run({ unit = "", stat }: { unit?: string; stat?: boolean }, { cwd }: Context) {
    const { project, store } = await openStore(cwd);
    if (!unit && store.milestones.heads().every(({ status }) => status === "delivered")) return { diff: "" };
    const repository = new Repository(project);
    const milestone = openMilestone(store, unit);
    const part = /^[MQ]/i.test(unit) ? tailOf(tidyId(unit)) : tidyId(unit);
    const [named, another] = milestone.tasks.filter(({ id }) => part && isCalled(id, part));
    if (another) throw new UserError(`Several slices have a ${part}. Name one, such as ${another.id}.`);
    const taskId = named?.id ?? part;
    if (!milestone.start) return { diff: "" };
    let range = [milestone.start, milestone.tip];
    if (taskId) {
      const refs = new Set(await repository.refs(attemptRefs(milestone.id)));
      const latest = store.attempts
        .under(`${milestone.id}/${taskId}`)
        .map(({ id }) => attemptRefs(milestone.id) + id)
        .findLast((ref) => refs.has(ref));
      if (!latest) {
        throw new UserError(`${milestone.id}/${taskId} has no saved work. \`gsd read roadmap\` lists the tasks.`);
      }
      range = [`${latest}^`, latest];
    }
    return { diff: await repository.run(["diff-tree", "-r", "-M", stat ? "--stat" : "-p", ...range]) };
  },
  render: (result) => result.diff || "There is no undelivered work.",
});
