/** One session of a post-unit hook. */
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import Type, { type Static } from "typebox";
import type { Role } from "../../agent/roles.ts";
import { promptsOf } from "../../agent/templates.ts";
import type { PostUnitHook } from "../../config/settings/hooks.ts";
import { tailOf, unitKey } from "../../core/ids.ts";
import type { AnyUnit, Milestone, Task } from "../../core/model.ts";
import { Halt } from "../../core/stops.ts";
import { clip, firstLine, slug } from "../../core/text.ts";
import type { Worktree } from "../../git/worktree.ts";
import { isWithin, realLocation } from "../../guard/paths.ts";
import { artifactPath, expand } from "../../hooks/prompt-hooks.ts";
import { readAgents } from "../../tools/subagents/definitions.ts";
import { runErrand } from "../errand.ts";
import type { Run } from "../run.ts";
import { restore, startingTree, takeSnapshot } from "../units/snapshot.ts";
import { prepare } from "../workspace.ts";

const SPEC_CHARS = 16_000;

type Own = "agent" | "prompt" | "retryOn";

export const say = promptsOf<{
  "hooks/role": "instructions";
  "hooks/brief": "name" | "unit" | "subject" | "title" | "about" | "mayEdit" | "start" | "previous" | Own;
  tool: never;
  held: never;
  rework: "name" | "id" | "report";
}>("hooks/messages");

const verdicts = Type.Enum(["pass", "advisory", "needs-rework", "needs-remediation", "needs-attention"], {
  type: "string",
});
const schema = Type.Object({ verdict: verdicts, report: Type.String() });
export type Verdict = Static<typeof schema>;

export const objects = ({ verdict }: Verdict): boolean => verdict.startsWith("needs-");

const HOOK: Role<{ submit_verdict: { description: string; schema: typeof schema } }> = {
  name: "hook",
  access: "write",
  system: (instructions) => say("hooks/role", { instructions }),
  endings: { submit_verdict: { description: say("tool"), schema } },
};

export const unitOfHook = (hook: PostUnitHook, subject: AnyUnit): AnyUnit => ({
  type: `hook/${slug(hook.name)}`,
  id: subject.id,
});

function describe({ spec, slices, tasks }: Milestone, id: string): string {
  const under = tasks.filter((task) => task.status !== "dropped" && `${task.id}/`.startsWith(id && `${id}/`));
  const lineOf = (task: Task): string =>
    `- ${task.id} ${task.title} (${task.status}): ${task.do}\n  Check: ${task.check}`;
  const sketches = slices
    .filter((slice) => slice.sketch && !id)
    .map((slice) => `- ${slice.id} ${slice.title} (a sketch)`);
  return [
    spec && `## Spec\n\n${clip(spec, SPEC_CHARS)}`,
    `## Plan\n\n${clip([...under.map(lineOf), ...sketches].join("\n"), SPEC_CHARS)}`,
  ]
    .join("\n\n")
    .trim();
}

function save({ project }: Run, hook: PostUnitHook, subject: AnyUnit, { verdict, report }: Verdict): void {
  const name = hook.artifact ?? hook.on_block?.artifact;
  const file = name && realLocation(join(project.root, artifactPath(subject.id, name)));
  if (!file || !isWithin(realLocation(join(project.root, ".gsd")), file)) return;
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, `---\nverdict: ${verdict}\n---\n\n${report.trim()}\n`);
}

/** What the hook edited becomes the task's new snapshot, which is then checked like any other. */
async function keepEdits(run: Run, worktree: Worktree, hook: PostUnitHook, task: Task): Promise<void> {
  const { base = "", snapshot = "" } = task;
  for (const name of [hook.artifact, hook.retry_on].flatMap((file) => file ?? [])) {
    if (!(await worktree.resolve(`${snapshot}:${name}`)))
      rmSync(join(worktree.cwd, name), { force: true, recursive: true });
  }
  if ((await worktree.stage(base, startingTree(task), task.files)) === (await worktree.treeOf(snapshot))) return;
  const refused = await takeSnapshot(run, worktree, task.id, true);
  if (refused)
    run.store.note({ event: "warning", text: `The edits of the hook ${hook.name} were dropped: ${refused.headline}` });
}

/** Undefined where the session failed or yielded. With `task`, it runs on that task's work, which it may edit. */
export function runHook(
  run: Run,
  hook: PostUnitHook,
  subject: AnyUnit,
  task?: Task,
  previous?: string,
): Promise<Verdict | undefined> {
  const { store, milestone } = run;
  const unit = unitOfHook(hook, subject);
  const agent = readAgents(run.project.root).agents.find(({ name }) => name === hook.agent);
  if (hook.agent && !agent) {
    const cause = `The hook ${hook.name} names the agent "${hook.agent}", and there is none. Correct post_unit_hooks.`;
    throw new Halt("environment", cause);
  }
  return run.pool.lease({}, async (worktree) => {
    // A session that was cut short has lost its worktree, and starts again.
    store.attempts.close(unit, "withdrawn");
    const own = milestone.tasks.find(({ id }) => id === tailOf(subject.id));
    const unlanded = own?.status === "landed" ? undefined : own?.snapshot;
    if (task) await restore(run, worktree, task, task.base ?? "");
    else await prepare(run, worktree, unlanded ?? milestone.commit ?? milestone.tip);
    let verdict: Verdict | undefined;
    const brief = (): string =>
      say("hooks/brief", {
        name: hook.name,
        unit: unitKey(unit),
        subject: unitKey(subject),
        previous,
        retryOn: hook.retry_on,
        title: own?.title ?? milestone.title,
        about: describe(milestone, tailOf(subject.id)),
        mayEdit: task !== undefined,
        start: (milestone.origin ?? milestone.start).slice(0, 12),
        agent: agent?.system,
        prompt: expand(hook.prompt, subject.id),
      });
    const endings = {
      submit_verdict: async (given: Verdict) => {
        verdict = given;
        return undefined;
      },
    };
    const [title, model] = [`Hook ${hook.name}`, hook.model ?? agent?.model];
    const errand = { unit, title, role: HOOK, stage: "validation" as const, model, cwd: worktree.cwd, brief, endings };
    const end = await runErrand({ ...run, supervisor: run }, errand);
    if (end.kind !== "accepted" || !verdict) return undefined;
    if (task) await keepEdits(run, worktree, hook, task);
    save(run, hook, subject, verdict);
    store.attempts.close(unit, "accepted");
    const text = `Hook ${hook.name}: ${verdict.verdict}. ${clip(firstLine(verdict.report), 200)}`;
    store.note({ event: "hook-verdict", unitId: unit.id, text });
    return verdict;
  });
}
