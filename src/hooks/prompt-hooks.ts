/** What `pre_dispatch_hooks` and `post_unit_hooks` share: which units they name, their variables and their files. */

import { existsSync } from "node:fs";
import { join } from "node:path";
import type { PreDispatchHook } from "../config/settings/hooks.ts";
import type { AnyUnit } from "../core/model.ts";
import { STAGE_OF } from "../core/stages.ts";
import { VIEWS_DIR } from "../views/document.ts";

/** The unit types that hooks can name. */
export const UNIT_TYPES = [...Object.keys(STAGE_OF), "plan-slice", "complete-slice", "complete-milestone"];

export function expand(text: string, unitId: string): string {
  const [milestoneId = "", sliceId = "", taskId = ""] = unitId.split("/");
  const values = { milestoneId, sliceId, taskId };
  return text.replace(/\{(milestoneId|sliceId|taskId)\}/g, (_, name: keyof typeof values) => values[name]);
}

/** From the top of the checkout. */
export function artifactPath(unitId: string, name: string): string {
  const [milestone, slice, task] = unitId.split("/");
  const inside = task ? `slices/${slice}/tasks/${task}-` : slice ? `slices/${slice}/` : "";
  return `${VIEWS_DIR}/${milestone}/${inside}${name}`;
}

/** One session plans the first slices with their milestone, so `plan-slice` names every unit that plans a slice. */
const isNamed = (types: string[], type: string): boolean =>
  types.includes(type) || (types.includes("plan-slice") && ["plan-milestone", "refine-slice"].includes(type));

export const hooksBefore = (hooks: PreDispatchHook[], type: string): PreDispatchHook[] =>
  hooks.filter(({ enabled = true, before }) => enabled && isNamed(before, type));

export const skipperOf = (hooks: PreDispatchHook[], root: string, unit: AnyUnit): PreDispatchHook | undefined =>
  hooksBefore(hooks, unit.type).find(
    (hook) => hook.action === "skip" && (!hook.skip_if || existsSync(join(root, artifactPath(unit.id, hook.skip_if)))),
  );

/** The brief as these hooks leave it, each in its turn. A replaced brief still says which unit it is for. */
export function briefThrough(hooks: PreDispatchHook[], unit: AnyUnit, brief: string): string {
  return hooks.reduce((text, hook) => {
    const own = (part = ""): string => expand(part, unit.id).trim();
    if (hook.action === "replace") return `Unit: ${hook.unit_type ?? unit.type} ${unit.id}\n\n${own(hook.prompt)}`;
    return hook.action === "modify" ? [own(hook.prepend), text, own(hook.append)].filter(Boolean).join("\n\n") : text;
  }, brief);
}
