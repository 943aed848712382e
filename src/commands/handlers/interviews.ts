import { existsSync } from "node:fs";
import { join } from "node:path";
import { discover } from "../../checks/discover.ts";
import { setPreference } from "../../config/edit.ts";
import { preferencesFile } from "../../config/preferences.ts";
import { headOf, tailOf, tidyId } from "../../core/ids.ts";
import { EXIT, UserError } from "../../core/stops.ts";
import { clip, indent, oneLine, plural } from "../../core/text.ts";
import { openMilestone } from "../../engine/controls.ts";
import { checkSpec } from "../../engine/spec.ts";
import { findProject } from "../../git/project.ts";
import * as talks from "../../interview/discuss.ts";
import { forgetInterview, interview, type Listener, leftIdea } from "../../interview/new-milestone.ts";
import { unfinished } from "../../steering/queue.ts";
import { Store } from "../../store/store.ts";
import type { Context } from "../command.ts";
import { atDesk, namesFile } from "../desk.ts";
import { errand, type ModelArgs } from "../errand.ts";
import { execute, optionsOf, type RunArgs, type RunResult, running, runSpec, type SpecArgs } from "./runs.ts";

type StartArgs = RunArgs & { idea?: string[]; deep?: boolean; auto?: boolean };

const listenerOf = ({ hooks, dialog }: Context): Listener => ({ ask: hooks.ask, dialog });
const rootOf = (cwd: string): string => findProject(cwd)?.root ?? cwd;
const hasProject = (cwd: string): boolean => existsSync(join(rootOf(cwd), ".gsd/PROJECT.md"));

function leftAt(cwd: string): string | undefined {
  const project = findProject(cwd);
  return project && leftIdea(new Store(project.stateDir));
}

/** An interview that was left goes on, unless the user has another idea. */
async function askForIdea(context: Context): Promise<string | undefined> {
  const { cwd, dialog, isAttended, isHeadless } = context;
  const title = "What do you want to build?";
  const left = leftAt(cwd);
  if (!left) return dialog({ title, detail: "A sentence or two will do. Questions follow." });
  if (!isAttended || isHeadless) return left;
  const goOn = { label: "Go on with the interview that I left", description: clip(oneLine(left), 200) };
  const forget = { label: "Forget that interview" };
  const choice = await dialog({ title, options: [goOn, forget], isOpen: true });
  if (choice !== forget.label) return choice === goOn.label ? left : choice;
  await atDesk(context, ({ store }) => forgetInterview(store));
  return askForIdea(context);
}

async function ideaOf(given: string[] | undefined, command: string, context: Context): Promise<string> {
  const idea = given?.join(" ") ?? (await askForIdea(context));
  if (idea?.trim()) return checkSpec("The idea", idea);
  throw new UserError(
    `${command} needs an idea to interview you about: gsd ${command} "<a sentence>". To build a spec that you have: gsd auto <file>`,
  );
}

async function start(command: "new-project" | "new-milestone", args: StartArgs, context: Context): Promise<RunResult> {
  const idea = await ideaOf(args.idea, command, context);
  let milestoneId: string | undefined;
  const result = await errand(
    context,
    args,
    { isAside: true, mayInit: true, again: `gsd ${command}` },
    async (crew) => {
      const isDeep = args.deep ?? crew.preferences.planning_depth === "deep";
      const asked = { idea: await crew.secrets.redact(idea), command };
      const { id, files } = await interview(crew, listenerOf(context), asked, isDeep);
      const { title, criteria } = crew.store.milestones.get(id);
      const next = crew.store.runs.live() ? "The live run takes it up in its turn." : "Next: gsd plan, or gsd auto";
      milestoneId = id;
      const message = `${id} ${title} has ${plural(criteria.length, "statement")} to meet.\n${indent(files.join("\n"))}\nThe first file is its spec. Edit it at any time.`;
      return { message: args.auto ? message : `${message}\n\n${next}`, data: { sessionId: id, artifacts: files } };
    },
  );
  if (!args.auto || !milestoneId) return result;
  context.say(result.message ?? "");
  return execute(context, { ...optionsOf("auto", args), milestoneId });
}

export const newProject = running((args: StartArgs, context) => {
  if (hasProject(context.cwd) && !leftAt(context.cwd)) {
    throw new UserError("This project has a .gsd/PROJECT.md already. Add to it with `gsd new-milestone`.");
  }
  return start("new-project", args, context);
});

/** A file or `--context` is a spec already. Anything else is an idea to be interviewed about. */
export const newMilestone = running(({ idea, ...args }: StartArgs & Omit<SpecArgs, "spec">, context) => {
  const text = idea?.join(" ");
  const spec = text && (text === "-" || namesFile(context.cwd, text)) ? text : undefined;
  if ((spec ?? args.context ?? args.contextText) === undefined)
    return start("new-milestone", { ...args, idea }, context);
  if (idea && !spec) throw new UserError("Give a spec or an idea, not both.");
  return runSpec(args.auto ? "auto" : "plan", { research: args.deep, ...args, spec }, context);
});

type DiscussArgs = ModelArgs & { unit?: string; topic?: string[]; milestone?: string; slice?: string };

export const discuss = running(({ unit = "", topic = [], milestone, slice, ...args }: DiscussArgs, context) => {
  const isUnit = /^[MQS]\d+(-\w+)?(\/S\d+)?$/i.test(unit);
  const named = tidyId(slice ?? (isUnit ? unit : (milestone ?? "")));
  const about = [...(isUnit ? [] : [unit]), ...topic].join(" ").trim();
  const [id, sliceId] = /^S/.test(named) ? [milestone, named] : [headOf(named), tailOf(named)];
  const again = `gsd discuss ${[id, sliceId].filter(Boolean).join("/")}`.trim();
  return errand(context, args, { isAside: true, again }, async (crew) => {
    const target = id ? unfinished(crew.store, id) : openMilestone(crew.store);
    if (target.status === "parked")
      throw new UserError(`${target.id} is parked. Run \`gsd unpark ${target.id}\` first.`);
    if (target.idea !== undefined || target.kind === "quick") {
      throw new UserError(
        `${target.id} has no spec to discuss${target.idea ? ` yet. \`gsd dispatch plan ${target.id}\` drafts it.` : ". Use `gsd steer`."}`,
      );
    }
    const subject = about ? await crew.secrets.redact(about) : undefined;
    return { message: await talks.discuss(crew, listenerOf(context), target, sliceId, subject) };
  });
});

/** Shows what was found, and writes down what the user chooses. False if they left. */
async function configure(root: string, { dialog, say, isAttended }: Context): Promise<boolean> {
  const { setup, checks } = discover(root);
  say(`Found in ${root}\n  Set-up  ${setup || "none"}\n  Checks  ${checks.join("; ") || "none"}`);
  const answers: [key: string, value: unknown][] = [["version", 1]];
  if (isAttended) {
    const usual = {
      label: checks.length > 0 ? "Those that were found" : "Leave it to the plan",
      description: checks.join("; "),
    };
    const check = await dialog({ title: "Which command must pass before work lands?", options: [usual], isOpen: true });
    const mode =
      check &&
      (await dialog({
        title: "How do you work here?",
        options: [
          { label: "local", description: "Nothing is pushed" },
          { label: "solo", description: "Each delivery is pushed" },
          {
            label: "team",
            description: "Milestone branches are pushed, and their ids get a random suffix so that they never collide",
          },
        ],
      }));
    if (!mode) return false;
    answers.push(["mode", mode === "local" ? undefined : mode]);
    if (check !== usual.label) answers.push(["verification_commands", [check]]);
  }
  for (const [key, value] of answers) setPreference({ root }, key, value);
  say(`Wrote ${preferencesFile({ root })}. \`gsd prefs\` changes more.`);
  return true;
}

export const init = running(async (args: StartArgs, context) => {
  const root = rootOf(context.cwd);
  const done = (message: string): RunResult => ({ exitCode: EXIT.done, message });
  const options = [{ label: "Keep them" }, { label: "Choose again" }];
  const isWanted =
    !existsSync(preferencesFile({ root })) ||
    (await context.dialog({ title: "This project has its preferences already.", options })) === "Choose again";
  if (isWanted && !(await configure(root, context))) return done("Nothing was changed.");
  if (hasProject(root)) return done("This project is ready. Next: gsd new-milestone, or gsd auto <spec>");
  const idea =
    args.idea?.join(" ") ??
    (await context.dialog({ title: "What do you want to build first?", detail: "Leave this empty to stop here." }));
  return idea?.trim()
    ? start("new-project", { ...args, idea: [idea] }, context)
    : done("Next: gsd new-project, or gsd auto <spec>");
});
