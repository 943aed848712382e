/** One unit at a time, with a word from the user between them. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { readArguments } from "../../commands/arguments.ts";
import type { Command } from "../../commands/command.ts";
import { COMMON_FLAGS, flagName, RUN_FLAGS } from "../../commands/flags.ts";
import { findCommand } from "../../commands/table/all.ts";
import { EXIT } from "../../core/stops.ts";
import { progressOf } from "../../report/progress.ts";
import { renderRoadmap, roadmapOf } from "../../report/roadmap.ts";
import type { Store } from "../../store/store.ts";
import type { Cockpit } from "./cockpit.ts";

const RESULTS = ["planned", "task-landed", "attempt-failed", "reviewed", "spec-drafted", "interviewed"];

const DOING: Record<string, string> = {
  "draft-spec": "draft the spec of",
  "research-milestone": "research",
  "plan-milestone": "plan",
  "refine-slice": "plan the tasks of",
  "replan-slice": "replan",
  "reassess-roadmap": "reassess the plan after",
  "execute-task": "build",
  "run-uat": "try",
  "validate-milestone": "review",
  "complete-milestone": "deliver",
};

function upNext(store: Store | undefined): string | undefined {
  const { step, progress } = store ? progressOf(store) : {};
  const title = step?.type === "execute-task" ? progress?.activeTask?.title : undefined;
  return step && [DOING[step.type] ?? step.type, step.id, title].filter(Boolean).join(" ");
}

const CHOICES = [
  { label: "Take this step" },
  { label: "Run the rest", description: "Auto mode; escape pauses it" },
  { label: "Show the plan" },
  { label: "Discuss first" },
  { label: "Open the dashboard" },
  { label: "Stop here" },
];

/** The flags that hold for every step, such as a budget, and whether the words also name what to work on. */
function readWords(words: string[]): { flags: string[]; isAimed: boolean } {
  const next = findCommand("next") as Command;
  const given = readArguments(next, { ...COMMON_FLAGS, ...RUN_FLAGS, ...next.args }, words);
  const { spec, context, contextText, resume, ...rest } = given;
  return {
    flags: Object.entries(rest).map(([name, value]) => flagName(name) + (value === true ? "" : `=${value}`)),
    isAimed: Boolean(spec ?? context ?? contextText ?? resume),
  };
}

export async function stepMode(cockpit: Cockpit, words: string[]): Promise<void> {
  const { watch, stage, cwd } = cockpit;
  if (cockpit.driving || watch.store?.runs.live()) return cockpit.dashboard();
  const heads = watch.store?.milestones.heads() ?? [];
  const { flags, isAimed } = readWords(words);
  const activeId = (): string | undefined => watch.store && progressOf(watch.store).progress.activeMilestone?.id;
  const inHand = (id = activeId()): string[] => (id ? [`--resume=${id}`, ...flags] : flags);
  const showPlan = (id = activeId()): void => {
    if (watch.store && id) stage.say(renderRoadmap(roadmapOf(watch.store, id)));
  };
  // Plans of GSD v1 are work too, of which `next` says how to import it.
  const hasWork = heads.length > 0 ? heads.some(({ status }) => status === "open") : existsSync(join(cwd, ".planning"));
  let [command, given] = [words.length > 0 || hasWork ? "next" : "new-milestone", isAimed ? words : inHand()];
  for (; ; [command, given] = ["next", inHand()]) {
    const seen = watch.store?.journalEnd() ?? 0;
    const ending = await cockpit.run(command, given);
    if (ending.exitCode !== EXIT.done || command !== "next" || !upNext(watch.store)) cockpit.report(ending);
    const finished = watch.store?.journalOf(RESULTS).findLast(({ id }) => id > seen);
    if (finished?.event === "planned") showPlan(finished.unitId);
    for (let choice: string | undefined; choice !== "Take this step"; ) {
      const next = ending.exitCode === EXIT.done && upNext(watch.store);
      if (!next) return;
      choice = await stage.dialog({
        detail: finished && `Finished: ${finished.unitId} ${finished.text}`,
        title: `Next: ${next}`,
        options: CHOICES,
      });
      if (choice === "Run the rest") return cockpit.report(await cockpit.run("auto", isAimed ? inHand() : flags));
      if (choice === "Show the plan") showPlan();
      if (choice === "Discuss first") cockpit.report(await cockpit.run("discuss"));
      if (choice === "Open the dashboard") await cockpit.dashboard();
      if (!choice || choice === "Stop here") return;
    }
  }
}
