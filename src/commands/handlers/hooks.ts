import { join } from "node:path";
import { PACKAGE_DIR } from "../../config/paths.ts";
import { loadPreferences } from "../../config/preferences.ts";
import { headOf, tailOf, tidyId } from "../../core/ids.ts";
import { UserError } from "../../core/stops.ts";
import { indent, listed, oneLine, table } from "../../core/text.ts";
import { findProject, requireProject } from "../../git/project.ts";
import { distrust, loadHooks, type ShellHook, trustHooks } from "../../hooks/config.ts";
import { UNIT_TYPES } from "../../hooks/prompt-hooks.ts";
import { Store } from "../../store/store.ts";
import { type Context, handler } from "../command.ts";
import type { ModelArgs } from "../errand.ts";
import { openStore } from "../open-store.ts";
import { showing, shown } from "../shown.ts";
import type { RunResult } from "./runs.ts";

const idFormOf = (type: string): string =>
  type.endsWith("-milestone") ? "M001" : type.endsWith("-task") ? "M001/S01/T01" : "M001/S01";

/** All of the command, as this is what the user is asked to trust. */
const shellRow = ({ event, scope, isTrusted, command, match, env }: ShellHook): string[] => [
  event,
  isTrusted ? scope : `${scope}, not trusted`,
  [JSON.stringify(command), match && `for ${JSON.stringify(match)}`, env && `with ${JSON.stringify(env)}`]
    .filter(Boolean)
    .join(" "),
];

const typesOf = (types: string[]): string =>
  types.map((type) => ([...UNIT_TYPES, "workflow-step"].includes(type) ? type : `${type} (no such unit)`)).join(", ");

export const hooks = showing(({ action }: { action?: "list" | "trust" }, { cwd }) => {
  if (action === "trust") {
    const { root, stateDir } = requireProject(cwd);
    const trusted = trustHooks(root, new Store(stateDir, true)).map((hook) => ({ ...hook, isTrusted: true }));
    const text = `These run outside the sandbox, with your environment, until they change:\n${indent(table(trusted.map(shellRow)))}`;
    return shown({ trusted }, trusted.length > 0 ? text : "This project has no shell hooks.");
  }
  const project = findProject(cwd);
  const { pre_dispatch_hooks: before, post_unit_hooks: after } = loadPreferences(project?.root).values;
  const shell = loadHooks(project?.root, project && new Store(project.stateDir));
  const off = (enabled = true): string => (enabled ? "" : "disabled");
  const sections = {
    "Before a unit": before.map((hook) => [hook.name, typesOf(hook.before), hook.action, off(hook.enabled)]),
    "After a unit": after.map(({ name, after, criticality = "advisory", enabled }) => [
      name,
      typesOf(after),
      criticality,
      off(enabled),
    ]),
    Shell: shell.map(shellRow),
  };
  const blocks = Object.entries(sections).flatMap(([title, rows]) =>
    rows.length > 0 ? `${title}\n${indent(table(rows))}` : [],
  );
  const text = [...blocks, project && distrust(project.root, shell)].filter(Boolean).join("\n\n");
  return shown(
    { preDispatch: before, postUnit: after, shell },
    text || `No hooks are set. See ${join(PACKAGE_DIR, "docs/hooks.md")}`,
  );
});

export const runHook = handler({
  async run(
    { name, type = "", id = "", ...model }: ModelArgs & { name?: string; type?: string; id?: string },
    context: Context,
  ): Promise<RunResult> {
    const { project, store: stored } = await openStore(context.cwd);
    const known = loadPreferences(project.root).values.post_unit_hooks;
    const hook = known.find((candidate) => candidate.name === name);
    if (!hook || !UNIT_TYPES.includes(type)) {
      const hooks = listed(known.map((one) => oneLine(one.name))) || "none is set in post_unit_hooks";
      throw new UserError(
        `Give a hook, a unit type and an id: gsd run-hook review execute-task M001/S01/T01\nHooks: ${hooks}\nTypes: ${UNIT_TYPES.join(", ")}`,
      );
    }
    const subject = { type, id: tidyId(id) };
    const parts = idFormOf(type).split("/").length;
    if (subject.id.split("/").length !== parts || !id)
      throw new UserError(`The id of ${type} has the form ${idFormOf(type)}.`);
    const head = stored.milestones.heads().find((one) => one.id === headOf(subject.id));
    const { slices = [], tasks = [] } = head ? stored.milestones.get(head.id) : {};
    if (!head || (parts > 1 && ![...slices, ...tasks].some((part) => part.id === tailOf(subject.id)))) {
      throw new UserError(`There is no ${subject.id}. \`gsd read roadmap\` lists what there is.`);
    }
    const [{ errand }, { judgeByHand }] = await Promise.all([
      import("../errand.ts"),
      import("../../engine/hooks/by-hand.ts"),
    ]);
    return errand(context, model, {}, (crew) => judgeByHand(crew, hook, subject));
  },
  render: ({ message, stop }) => [message, stop?.cause].filter(Boolean).join("\n\n"),
  exitCode: ({ exitCode }) => exitCode,
});
