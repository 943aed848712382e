import type { AnyUnit, Milestone, Task, Unit } from "./model.ts";

export const unitKey = (unit: AnyUnit): string => `${unit.type} ${unit.id}`;

export const taskUnit = (milestone: Pick<Milestone, "id">, task: Pick<Task, "id">): Unit => ({
  type: "execute-task",
  id: `${milestone.id}/${task.id}`,
});

/** The first part of an id: `M001` of `M001/S01/T02`, `S01` of `S01/T02`. */
export const headOf = (id: string): string => id.split("/", 1)[0] ?? id;

/** The id without its first part: `S01/T02` of `M001/S01/T02`. */
export const tailOf = (id: string): string => id.slice(headOf(id).length + 1);

export const numbered = (prefix: string, number: number, digits = 2): string =>
  prefix + String(number).padStart(digits, "0");

/** One more than the highest of the `taken` ids with this prefix. */
export function nextId(prefix: string, taken: string[], digits = 2): string {
  const numbers = taken.filter((id) => id.startsWith(prefix)).map((id) => Number.parseInt(id.slice(prefix.length), 10));
  return numbered(prefix, numbers.reduce((most, number) => Math.max(most, number || 0), 0) + 1, digits);
}

/** Reads `s1/t2`, as people and models type it, as `S01/T02`. */
export function tidyId(id: string): string {
  const digits: Record<string, number> = { M: 3, Q: 3, R: 3, S: 2, T: 2, C: 1 };
  const tidy = (_: string, letter: string, number: string): string =>
    numbered(letter.toUpperCase(), Number(number), digits[letter.toUpperCase()]);
  return id.trim().replace(/(?<=^|\/)([MQRSTC])(\d+)(?=$|[/-])/gi, tidy);
}

export const branchOf = (milestone: Pick<Milestone, "id">): string => `milestone/${milestone.id}`;

/** The milestone of this id. Its random suffix may be left out where that leaves no doubt. */
export function withId<Item extends { id: string }>(all: Item[], reference: string): Item | undefined {
  const wanted = tidyId(reference).toLowerCase();
  const [only, another] = all.filter(({ id }) => id.toLowerCase().startsWith(`${wanted}-`));
  return all.find(({ id }) => id.toLowerCase() === wanted) ?? (another ? undefined : only);
}

/** Whether `reference` is this unit's id or its end, as `T02` is. The milestone's random suffix may be left out. */
export const isCalled = (unitId: string, reference: string): boolean =>
  [unitId, unitId.replace(/^(M\d+)-[^/]+/, "$1")].some((id) => `/${id}`.endsWith(`/${tidyId(reference)}`));
