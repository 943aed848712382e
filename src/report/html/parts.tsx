/** Small components that the page and the reports share. */
import { type ComponentChildren, createContext, type VNode } from "preact";
import { useContext, useState } from "preact/hooks";

/** Shows a unit's transcript and diff. A report has no such thing, and no script: it shows every list whole. */
export const OpenUnit = createContext<((unitId: string) => void) | undefined>(undefined);

export type Parent = { children?: ComponentChildren };

export const Badge = ({ of }: { of: string }): VNode => <span class={`badge is-${of}`}>{of}</span>;

export const Empty = ({ children }: Parent): VNode => <p class="empty">{children}</p>;

/** Text in which backticks mark code, and nothing else has a meaning. */
export const Prose = ({ text }: { text: string }): VNode => (
  <>{text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? <code key={part}>{part}</code> : part))}</>
);

export const Card = ({ title, aside, children }: Parent & { title: string; aside?: ComponentChildren }): VNode => (
  <section class="card">
    <header>
      <h2>{title}</h2>
      {aside}
    </header>
    {children}
  </section>
);

export const Figures = ({
  of,
}: {
  of: (false | undefined | [label: string, value: string, note?: string])[];
}): VNode => (
  <dl class="figures">
    {of.map(
      (figure) =>
        figure && (
          <div key={figure[0]}>
            <dt>{figure[0]}</dt>
            <dd>
              {figure[1]} <small>{figure[2]}</small>
            </dd>
          </div>
        ),
    )}
  </dl>
);

export function Unit({ id }: { id: string }): VNode {
  const open = useContext(OpenUnit);
  return open ? (
    <button type="button" class="unit" onClick={() => open(id)}>
      {id}
    </button>
  ) : (
    <span class="unit">{id}</span>
  );
}

/** The first items of a long list, and a button for more. */
export function usePage<Item>(items: Item[], size: number): [Item[], VNode | false] {
  const [count, setCount] = useState(useContext(OpenUnit) ? size : Number.POSITIVE_INFINITY);
  const more = items.length > count && (
    <button type="button" class="more" onClick={() => setCount(count * 2)}>
      Show more ({items.length - count} left)
    </button>
  );
  return [items.slice(0, count), more];
}

type Rows<Item> = { of: Item[]; none?: string; size?: number; children(item: Item, at: number): ComponentChildren };

export function List<Item>({ of, none, size = 100, children }: Rows<Item>): VNode {
  const [shown, more] = usePage(of, size);
  if (of.length === 0) return <Empty>{none}</Empty>;
  return (
    <>
      <ul class="rows">
        {shown.map((item, at) => (
          <li key={(item as { id?: unknown }).id ?? at}>{children(item, at)}</li>
        ))}
      </ul>
      {more}
    </>
  );
}

export function Table<Item>({ of, heads, kind, children }: Rows<Item> & { heads: string[]; kind: string }): VNode {
  const [shown, more] = usePage(of, 100);
  return (
    <div class="scroll">
      <table class={kind}>
        <thead>
          <tr>
            {heads.map((head) => (
              <th key={head}>{head}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {shown.map((item, at) => (
            <tr key={at}>{children(item, at)}</tr>
          ))}
        </tbody>
      </table>
      {more}
    </div>
  );
}
