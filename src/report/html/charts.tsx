/** The task graph and the timeline. */
import type { VNode } from "preact";
import { useContext } from "preact/hooks";
import { tailOf } from "../../core/ids.ts";
import { duration } from "../../core/text.ts";
import type { Node, Pictures, Span } from "../pictures.ts";
import { Badge, Card, Empty, OpenUnit, usePage } from "./parts.tsx";

/** A node has this size in the style sheet too. */
const [WIDTH, HEIGHT, COLUMN, ROW] = [208, 72, 252, 84];
const LIVE_SPANS = 300;
export const SLICES_SHOWN = 8;

/** Each node stands one column to the right of the last that it waits for. */
function layOut(nodes: Node[]): Map<string, { x: number; y: number }> {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const places = new Map<string, { x: number; y: number }>();
  const free = new Map<number, number>();
  const place = ({ id, depends }: Node): { x: number; y: number } => {
    const known = places.get(id);
    if (known) return known;
    const own = { x: 0, y: 0 };
    places.set(id, own);
    const before = depends.flatMap((other) => byId.get(other) ?? []).map(place);
    own.x = Math.max(0, ...before.map(({ x }) => x + COLUMN));
    own.y = Math.max(free.get(own.x) ?? 0, before[0]?.y ?? 0);
    free.set(own.x, own.y + ROW);
    return own;
  };
  for (const node of nodes) place(node);
  return places;
}

function Box({ node, at }: { node: Node; at?: { x: number; y: number } }): VNode {
  const open = useContext(OpenUnit);
  const { id, unitId, title, mark, note } = node;
  const style = at && { left: `${at.x}px`, top: `${at.y}px` };
  return (
    <button type="button" class={`node is-${mark}`} style={style} disabled={!open} onClick={() => open?.(unitId)}>
      <small>
        {tailOf(id) || id} <span>{mark}</span>
      </small>
      <strong title={title}>{title}</strong>
      <small title={note}>{note}</small>
    </button>
  );
}

function Graph({ nodes }: { nodes: Node[] }): VNode {
  const [shown, more] = usePage(nodes, 60);
  const places = layOut(shown);
  const edges = shown.flatMap(({ id, depends }) =>
    depends.flatMap((other) => {
      const [from, to] = [places.get(other), places.get(id)];
      if (!from || !to) return [];
      const [x, y, endY] = [from.x + WIDTH, from.y + HEIGHT / 2, to.y + HEIGHT / 2];
      return `M${x} ${y}C${x + 26} ${y} ${to.x - 26} ${endY} ${to.x} ${endY}m-6 -4l6 4l-6 4`;
    }),
  );
  const all = [...places.values()];
  const [width, height] = [Math.max(...all.map(({ x }) => x)) + WIDTH, Math.max(...all.map(({ y }) => y)) + HEIGHT];
  return (
    <>
      <div class={edges.length > 0 ? "graph scroll" : "tiles"}>
        {edges.length > 0 && (
          <svg width={width} height={height} aria-hidden="true">
            <path d={edges.join("")} />
          </svg>
        )}
        {shown.map((node) => (
          <Box key={node.id} node={node} at={edges.length > 0 ? places.get(node.id) : undefined} />
        ))}
      </div>
      {more}
    </>
  );
}

export function Plan({ slices }: { slices: Pictures["graph"] }): VNode {
  const [shown, more] = usePage(slices, SLICES_SHOWN);
  return (
    <>
      {slices.some(({ depends }) => depends.length > 0) && (
        <Card title="Slices">
          <Graph nodes={slices} />
        </Card>
      )}
      {shown.map(({ id, title, mark, tasks }) => (
        <Card key={id} title={`${id} ${title}`} aside={<Badge of={mark} />}>
          {tasks.length > 0 ? <Graph nodes={tasks} /> : <Empty>A sketch. It is planned just before it runs.</Empty>}
        </Card>
      ))}
      {more}
    </>
  );
}

const KINDS: Record<Span["kind"], string> = {
  plan: "Planning",
  work: "Working",
  check: "Checking",
  merge: "Merging",
  wait: "Asking you",
  review: "Reviewing",
  failed: "Failed",
};

export function Timeline({ lanes, ms }: Pictures["timeline"]): VNode {
  const open = useContext(OpenUnit);
  const starts = lanes.flat().map(({ from }) => from);
  const start = (open && starts.sort((a, b) => a - b).at(-LIVE_SPANS)) || 0;
  const percent = (time: number): string => `${(100 * time) / (ms - start || 1)}%`;
  const legend = Object.entries(KINDS).map(([kind, name]) => (
    <span key={kind}>
      <i class={`is-${kind}`} /> {name}
    </span>
  ));
  const bar = ({ unitId, kind, from, to }: Span): VNode => (
    <button
      type="button"
      class={`is-${kind}`}
      style={{ left: percent(Math.max(0, from - start)), width: percent(to - Math.max(from, start)) }}
      title={`${unitId}: ${KINDS[kind].toLowerCase()}, ${duration(to - from)}`}
      disabled={!open}
      onClick={() => open?.(unitId)}
    >
      {["check", "merge", "wait"].includes(kind) ? "" : tailOf(unitId) || KINDS[kind]}
    </button>
  );
  return (
    <Card title={start > 0 ? "Timeline, latest part" : "Timeline"} aside={<div class="legend">{legend}</div>}>
      {lanes.length === 0 && <Empty>No session has run here.</Empty>}
      {lanes.map((spans, at) => (
        <div class="lane" key={at}>
          {spans.filter(({ to }) => to >= start).map(bar)}
        </div>
      ))}
      <div class="axis">
        {lanes.length > 0 &&
          [0, 1, 2, 3, 4].map((at) => <span key={at}>{duration(start + ((ms - start) * at) / 4)}</span>)}
      </div>
    </Card>
  );
}
