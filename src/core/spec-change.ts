import { type Criterion, type Milestone, type Statement, withOutdatedReviews } from "./model.ts";
import { oneLine } from "./text.ts";

/** A statement, or a requirement that brings its own id. */
export type Wanted = Statement & { id?: string };

const SET_ASIDE = /out.of.scope|not in scope|non.?goals?|won.?t (have|do)|not (now|doing)|\b(later|future|deferred)\b/i;

/**
 * Equal for two statements that differ only in layout, quote style, code marks or the closing punctuation. Headings do
 * not count, unless one sets its statements aside.
 */
function identity({ text, code = "", section }: Statement): string {
  const plain = oneLine(text.replaceAll("`", "").replace(/[‘’]/g, "'").replace(/[“”]/g, '"')).replace(/[.;:,。]$/, "");
  const lines = code.split("\n").map((line) => line.trimEnd());
  const isSetAside = section.split(" > ").some((heading) => heading.length < 30 && SET_ASIDE.test(heading));
  return [isSetAside, plain.charAt(0).toLowerCase() + plain.slice(1), ...lines.filter(Boolean)].join("\n");
}

export const isRequirement = ({ id }: Pick<Criterion, "id">): boolean => !/^C\d+$/.test(id);

/** Pairs each wanted statement with a criterion of the same text, one under the same heading if there is one. */
function match(have: Criterion[], wanted: Wanted[]): Map<Wanted, Criterion> {
  const pairs = new Map<Wanted, Criterion>();
  const taken = new Set<Criterion>();
  const keys = [(item: Statement): string => `${item.section}\0${identity(item)}`, identity];
  for (const key of keys) {
    const free = Map.groupBy(
      have.filter((criterion) => !taken.has(criterion)),
      key,
    );
    for (const statement of wanted.filter((item) => !pairs.has(item))) {
      const found = free.get(key(statement))?.shift();
      if (!found) continue;
      pairs.set(statement, found);
      taken.add(found);
    }
  }
  return pairs;
}

/** The criteria that hold after these milestones of one spec, oldest first. */
function standing(milestones: Milestone[]): Criterion[] {
  const byId = new Map<string, Criterion>();
  for (const criterion of milestones.flatMap(({ criteria }) => criteria)) byId.set(criterion.id, criterion);
  return [...byId.values()].filter(({ removed }) => !removed);
}

/** A statement that comes back before its removal was planned has never been away. */
function withRemovalsUndone(milestone: Milestone, earlier: Milestone[], wanted: Wanted[]): Milestone {
  const present = match(standing([...earlier, milestone]), wanted);
  const unplanned = milestone.criteria.filter(({ removed, state }) => removed && state !== "covered");
  const back = new Set(
    match(
      unplanned,
      wanted.filter((statement) => !present.has(statement)),
    ).values(),
  );
  const delivered = new Set(standing(earlier).map(({ id }) => id));
  const criteria = milestone.criteria.flatMap((criterion): Criterion[] => {
    if (!back.has(criterion)) return [criterion];
    return delivered.has(criterion.id) ? [] : [{ ...criterion, removed: undefined, state: "covered" }];
  });
  return { ...milestone, criteria };
}

export interface SpecChange {
  milestone: Milestone;
  added: string[];
  removed: string[];
}

/**
 * Brings a milestone in line with its spec. `earlier` are the delivered milestones of the same spec: what they
 * built is not asked for again. A statement that has gone becomes a criterion of its own if it was or will be built.
 */
export function applySpec(current: Milestone, earlier: Milestone[], wanted: Wanted[]): SpecChange {
  const milestone = withRemovalsUndone(current, earlier, wanted);
  const delivered = new Set(standing(earlier));
  const have = standing([...earlier, milestone]);
  const pairs = match(have, wanted);
  const kept = new Map([...pairs].map(([statement, criterion]) => [criterion, statement]));
  let lastCriterion = Math.max(milestone.lastCriterion, ...earlier.map((old) => old.lastCriterion));
  const added = wanted
    .filter((statement) => !pairs.has(statement))
    .map((statement): Criterion => ({ ...statement, id: statement.id ?? `C${++lastCriterion}`, state: "new" }));
  const addedIds = new Set(added.map(({ id }) => id));
  // A requirement outlives the milestone that owned it.
  const gone = have.filter(
    (criterion) => !kept.has(criterion) && !(delivered.has(criterion) && isRequirement(criterion)),
  );
  const goneIds = new Set(gone.map(({ id }) => id));
  const rest = withoutWorkFor(milestone, goneIds, "its criteria left the spec");
  // A task that stays for its other criteria is still told to build these.
  const building = milestone.tasks.filter((_, at) => rest.tasks[at]?.status !== "dropped");
  const built = new Set(building.flatMap(({ covers }) => covers));
  const removals = gone
    .filter((criterion) => (delivered.has(criterion) || built.has(criterion.id)) && !addedIds.has(criterion.id))
    .map(({ waived, ...criterion }): Criterion => {
      const nothingBuilt = waived !== undefined || criterion.state === "context";
      return { ...criterion, removed: true, state: nothingBuilt ? "context" : "new" };
    });
  const staying = milestone.criteria
    .filter(({ id }) => !goneIds.has(id))
    .map((criterion) => ({ ...criterion, section: kept.get(criterion)?.section ?? criterion.section }));
  const criteria = [...staying, ...added, ...removals];
  const next = { ...rest, criteria, lastCriterion };
  return {
    milestone: added.length + gone.length > 0 ? withOutdatedReviews(next) : next,
    added: [...addedIds],
    removed: [...goneIds],
  };
}

/** Takes criteria out of the unfinished work, and drops the tasks and sketches that covered nothing else. */
export function withoutWorkFor(milestone: Milestone, ids: Set<string>, dropReason: string): Milestone {
  const rest = (covers: string[]): string[] => covers.filter((id) => !ids.has(id));
  const tasks = milestone.tasks.map((task) => {
    if (task.status === "landed" || task.status === "dropped" || !task.covers.some((id) => ids.has(id))) return task;
    const covers = rest(task.covers);
    return covers.length > 0 ? { ...task, covers } : { ...task, status: "dropped" as const, dropReason };
  });
  const slices = milestone.slices.map((slice) => {
    if (!slice.sketch?.some((id) => ids.has(id))) return slice;
    return { ...slice, sketch: rest(slice.sketch).length > 0 ? rest(slice.sketch) : undefined };
  });
  return { ...milestone, tasks, slices };
}
