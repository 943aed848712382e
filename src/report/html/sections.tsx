/** The sections that the page and the reports share. */

import type { VNode } from "preact";
import { tokensOf } from "../../core/budget.ts";
import { wordingOf } from "../../core/memory.ts";
import { dollars, duration } from "../../core/text.ts";
import { amountOf, bareTokens, cached, inAll, percent } from "../figures.ts";
import type { Pictures } from "../pictures.ts";
import { Badge, Card, Empty, Figures, List, Prose, Table, Unit } from "./parts.tsx";

export function Totals({ tasks, criteria, spend, elapsedMs, projected }: Pictures["summary"]): VNode {
  const judged = Object.values(criteria).reduce((sum, count) => sum + count, 0);
  return (
    <Figures
      of={[
        ["Tasks landed", String(tasks.done), `of ${tasks.total}`],
        judged > 0 && ["Criteria proven", String(criteria.proven ?? 0), `of ${judged}`],
        ["Spent", amountOf(spend), projected && `of about ${inAll(projected)}`],
        ["From cache", cached(spend)],
        ["Time", duration(elapsedMs), projected && `about ${duration(projected.ms)} left`],
      ]}
    />
  );
}

export const Lines = ({ title, of, none }: { title: string; of: string[]; none?: string }): VNode | null =>
  of.length > 0 || none ? (
    <Card title={title}>
      <List of={of} none={none} size={10}>
        {(line) => (
          <p>
            <Prose text={line} />
          </p>
        )}
      </List>
    </Card>
  ) : null;

export const Proof = ({ rows }: { rows: Pictures["proof"] }): VNode => (
  <Card title="Proof" aside={<small>Proven: a check failed before and passes now, and the reviewer agrees.</small>}>
    {rows.length === 0 ? (
      <Empty>This work has no criteria.</Empty>
    ) : (
      <Table of={rows} kind="proof" heads={["Criterion", "Status", "Evidence"]}>
        {({ id, text, status, evidence, checks }) => (
          <>
            <td>
              <b>{id}</b> <Prose text={text} />
            </td>
            <td>
              <Badge of={status} />
            </td>
            <td>
              <Prose text={evidence} />
              {checks.slice(0, 20).map(({ unitId, check, level }) => (
                <div key={unitId}>
                  <Unit id={unitId} /> <code>{check}</code> {level !== "proven" && <small>{level}</small>}
                </div>
              ))}
              {checks.length > 20 && <small>and {checks.length - 20} more checks</small>}
            </td>
          </>
        )}
      </Table>
    )}
  </Card>
);

export function Cost({ groups, total }: Pictures["cost"]): VNode {
  const weight = (spend: typeof total): number => (total.cost > 0 ? spend.cost : tokensOf(spend));
  if (total.sessions === 0) return <Empty>Nothing has been spent on this here.</Empty>;
  return (
    <>
      {groups.map(({ by, rows }) => (
        <Card key={by} title={`Cost by ${by}`}>
          <Table of={rows} kind="numbers" heads={["Name", "Cost", "Tokens", "Cached", "Sessions", "Time"]}>
            {(row) => (
              <>
                <td>
                  {row.name}
                  <div class="bar" style={{ width: percent(weight(row) / (weight(total) || 1)) }} />
                </td>
                <td>{row.cost > 0 ? dollars(row.cost) : "–"}</td>
                <td>{bareTokens(row)}</td>
                <td>{cached(row)}</td>
                <td>{row.sessions}</td>
                <td>{duration(row.activeMs)}</td>
              </>
            )}
          </Table>
        </Card>
      ))}
    </>
  );
}

export const Memories = ({ of }: { of: Pictures["knowledge"] }): VNode => (
  <List of={of} none="Nothing has been recorded.">
    {(memory) => (
      <>
        <Badge of={memory.kind} />
        <p>
          <Prose text={wordingOf(memory)} />
        </p>
        <small>{memory.id}</small>
      </>
    )}
  </List>
);
