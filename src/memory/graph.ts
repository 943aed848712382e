/** The project as a graph: its plans, the files that they changed, and what was learned on the way. */
import { headOf } from "../core/ids.ts";
import { type Memory, wordingOf } from "../core/memory.ts";
import type { Milestone } from "../core/model.ts";
import { clip, oneLine } from "../core/text.ts";

export interface GraphNode {
  id: string;
  type: string;
  label: string;
}

export const RELATIONS = ["contains", "depends-on", "covers", "touches", "learned-in", "mentions"] as const;

export interface Edge {
  from: string;
  relation: (typeof RELATIONS)[number];
  to: string;
}

export interface Graph {
  nodes: GraphNode[];
  edges: Edge[];
}

export const nodeLine = ({ id, type, label }: GraphNode): string => `${id} (${type})${label && `: ${label}`}`;
export const edgeLine = ({ from, relation, to }: Edge): string => `${from} ${relation} ${to}`;

export function buildGraph(milestones: Milestone[], memories: Memory[]): Graph {
  const nodes = new Map<string, GraphNode>();
  const edges = new Map<string, Edge>();
  const node = (id: string, type: string, label = ""): string => {
    nodes.set(id, { id, type, label: clip(oneLine(label), 400) });
    return id;
  };
  const link = (from: string, relation: Edge["relation"], targets: string[]): void => {
    for (const to of targets) edges.set(edgeLine({ from, relation, to }), { from, relation, to });
  };
  for (const { id, title, status, criteria, slices, tasks } of milestones) {
    const own = (part: string): string => (part.startsWith("R") ? part : `${id}/${part}`);
    link(node(id, "milestone", `${title} [${status}]`), "contains", [
      ...criteria.map((one) => node(own(one.id), one.id.startsWith("R") ? "requirement" : "criterion", one.text)),
      ...slices.map((slice) => node(own(slice.id), "slice", slice.title)),
    ]);
    for (const slice of slices) link(own(slice.id), "depends-on", slice.depends.map(own));
    for (const task of tasks) {
      const taskId = node(own(task.id), "task", `${task.title} [${task.status}]`);
      const files = (task.proof?.changed ?? task.files).map((path) => (nodes.has(path) ? path : node(path, "file")));
      link(own(headOf(task.id)), "contains", [taskId]);
      link(taskId, "depends-on", task.depends.map(own));
      link(taskId, "covers", task.covers.map(own));
      link(taskId, "touches", files);
    }
  }
  for (const memory of memories) {
    const text = wordingOf(memory);
    const origin = memory.unitId ?? memory.details.when?.split(" ")[0] ?? memory.details.scope ?? "";
    link(node(memory.id, memory.kind, text), "learned-in", [origin]);
    const named = (text.match(/[\w./-]+/g) ?? [])
      .map((word) => word.replace(/\.$/, ""))
      .filter((word) => word !== origin);
    link(memory.id, "mentions", named);
  }
  const isWhole = ({ from, to }: Edge): boolean => from !== to && nodes.has(from) && nodes.has(to);
  return { nodes: [...nodes.values()], edges: [...edges.values()].filter(isWhole) };
}

export interface Reach {
  chars: number;
  depth?: number;
  relation?: Edge["relation"];
}

/** The nodes that hold every word of `term`, then their neighbours, for as long as `chars` lasts. */
export function queryGraph(
  graph: Graph,
  term: string,
  { chars, depth = 1, relation }: Reach,
): Graph & { leftOut: number } {
  const words = term.toLowerCase().split(/\s+/);
  const byId = new Map(graph.nodes.map((node) => [node.id, node]));
  const hits = graph.nodes.filter((node) => words.every((word) => nodeLine(node).toLowerCase().includes(word)));
  const reached = new Set(hits.map(({ id }) => id));
  let near: Edge[] = [];
  for (let step = 0, before = -1; step < depth && near.length > before; step++) {
    before = near.length;
    near = graph.edges.filter(
      (edge) => (relation ?? edge.relation) === edge.relation && (reached.has(edge.from) || reached.has(edge.to)),
    );
    for (const { from, to } of near) reached.add(from).add(to);
  }
  const wanted = [...reached].flatMap((id) => byId.get(id) ?? []);
  // A third of the room is kept for the edges.
  let room = (chars * 2) / 3;
  const fits = (line: string): boolean => {
    room -= line.length + 1;
    return room >= 0;
  };
  const nodes = wanted.filter((node) => fits(nodeLine(node)));
  const shown = new Set(nodes.map(({ id }) => id));
  room = Math.max(room, 0) + chars / 3;
  const edges = near.filter((edge) => shown.has(edge.from) && shown.has(edge.to) && fits(edgeLine(edge)));
  return { nodes, edges, leftOut: wanted.length - nodes.length + near.length - edges.length };
}

export interface GraphChange {
  added: string[];
  changed: string[];
  removed: string[];
}

export function diffGraphs(before: Graph, after: Graph): GraphChange {
  const linesOf = ({ nodes, edges }: Graph): Map<string, string> =>
    new Map([
      ...nodes.map((node) => [node.id, nodeLine(node)] as const),
      ...edges.map(edgeLine).map((line) => [line, line] as const),
    ]);
  const [old, now] = [linesOf(before), linesOf(after)];
  return {
    added: [...now].flatMap(([id, line]) => (old.has(id) ? [] : line)),
    changed: [...now].flatMap(([id, line]) => (old.has(id) && old.get(id) !== line ? line : [])),
    removed: [...old].flatMap(([id, line]) => (now.has(id) ? [] : line)),
  };
}
