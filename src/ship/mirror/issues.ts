/** A milestone on GitHub: a milestone there, and an issue for each slice and task. */
import { hash } from "node:crypto";
import { finishedSlices, isSettled, tasksBySlice } from "../../core/graph.ts";
import type { Milestone } from "../../core/model.ts";
import { literal } from "../../core/pull.ts";
import { clip, oneLine } from "../../core/text.ts";
import { type GitHub, type Item, ownerOf } from "../github.ts";
import type { Dock } from "../remotes.ts";
import { cleanerOf } from "../scan.ts";
import { adoptedItems, trackerOf } from "./adopted.ts";

const PROJECT = `query($owner: String!, $number: Int!) {
  repositoryOwner(login: $owner) { ... on ProjectV2Owner { projectV2(number: $number) { id } } } }`;
const ADD = `mutation($project: ID!, $item: ID!) {
  addProjectV2ItemById(input: {projectId: $project, contentId: $item}) { clientMutationId } }`;

/** The digest of an item that was closed with no other change. */
const CLOSED = "closed";

/** By unit. `digest` stands for what was last sent, so that only our own changes overwrite a person's. */
export type Issues = Record<string, { number: number; digest?: string }>;

async function addToProject(github: GitHub, { node_id: item }: Item, number: number): Promise<void> {
  type Found = { repositoryOwner?: { projectV2?: { id: string } } };
  const { repositoryOwner } = await github.graphql<Found>(PROJECT, { owner: ownerOf(github.repo), number });
  await github.graphql(ADD, { project: repositoryOwner?.projectV2?.id, item });
}

export async function mirrorIssues(dock: Dock, github: GitHub, milestone: Milestone, items: Issues, save: () => void) {
  const { "github.labels": labels, "github.project": project, "github.auto_link_commits": links } = dock.preferences;
  const { id, status, source } = milestone;
  const clean = cleanerOf(dock);
  const isOver = status === "delivered" || status === "discarded";
  const adopted = adoptedItems(dock.project.root, github.repo);
  const listings = new Map<string, (Item & { description?: string })[]>();

  const pathOf = (unit: string): string => (unit === id ? "milestones" : "issues");

  /** What GSD 2 made keeps its text, and is only ever closed. */
  const keep = async (unit: string, isDone: boolean): Promise<number | undefined> => {
    const { number, isClosed } = adopted.get(unit) ?? {};
    if (!number || items[unit]?.digest === CLOSED) return number;
    const closes = (isDone || isOver) && !isClosed;
    if (closes) await github.send("PATCH", `${pathOf(unit)}/${number}`, { state: "closed" });
    items[unit] = { number, digest: closes || isClosed ? CLOSED : undefined };
    save();
    return number;
  };

  /** What the store does not know is first looked for by its marker, which a crash or another clone may have left. */
  const put = async (unit: string, name: string, text: string, isDone: boolean): Promise<number | undefined> => {
    if (adopted.has(unit)) return keep(unit, isDone);
    const isTop = unit === id;
    const path = pathOf(unit);
    const field = isTop ? "description" : "body";
    const marker = `<!-- gsd ${unit} ${hash("sha256", source).slice(0, 8)} -->`;
    const content = { title: clip(oneLine(`${unit}: ${clean(name)}`), 200), [field]: `${text}\n\n${marker}` };
    const state = isDone || isOver ? "closed" : "open";
    const digest = hash("sha256", JSON.stringify([content, state])).slice(0, 16);
    let number = items[unit]?.number;
    if (number && items[unit]?.digest === digest) return number;
    let isCurrent = false;
    if (!number) {
      const parent = isTop ? undefined : items[id]?.number;
      const query = { state: "all", ...(parent && { milestone: String(parent) }) };
      listings.set(path, listings.get(path) ?? (await github.list(path, query)));
      const item =
        listings.get(path)?.find((other) => other[field]?.includes(marker)) ??
        (await github.send<Item & { description?: string }>("POST", path, {
          ...content,
          ...(parent && { milestone: parent, labels }),
        }));
      if (parent && project) await addToProject(github, item, project);
      number = item.number;
      isCurrent = item.state === state && item[field] === content[field];
    }
    if (!isCurrent) await github.send("PATCH", `${path}/${number}`, { ...content, state });
    items[unit] = { number, digest };
    save();
    return number;
  };

  await put(id, milestone.title, `${milestone.criteria.length} criteria, built by gsd.`, false);
  const [bySlice, finished] = [tasksBySlice(milestone), finishedSlices(milestone)];
  for (const slice of milestone.slices) {
    const lines = [literal(clean(slice.demo), 2000), ""];
    for (const task of bySlice.get(slice.id) ?? []) {
      const text = [
        literal(clean(task.do), 5000),
        task.check && `Check: ${literal(clean(task.check))}`,
        task.dropReason && `Dropped: ${literal(clean(task.dropReason))}`,
        links && task.commit && `Landed as ${task.commit}.`,
      ];
      const number = await put(`${id}/${task.id}`, task.title, text.filter(Boolean).join("\n\n"), isSettled(task));
      lines.push(`- [${isSettled(task) ? "x" : " "}] #${number}`);
    }
    await put(`${id}/${slice.id}`, slice.title, lines.join("\n"), finished.includes(slice));
  }
  await keep(trackerOf(id), false);
}
