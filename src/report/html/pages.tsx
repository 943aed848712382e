/** Reports: files that hold all that they need, run no script and fetch nothing. */

import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { ComponentChildren } from "preact";
import { render } from "preact-render-to-string";
import { PACKAGE_DIR } from "../../config/paths.ts";
import type { Spend } from "../../core/budget.ts";
import { headOf } from "../../core/ids.ts";
import type { MilestoneHead } from "../../store/milestones.ts";
import { amountOf, localTime } from "../figures.ts";
import type { Pictures } from "../pictures.ts";
import { Plan, Timeline } from "./charts.tsx";
import { Badge, Card, List, Table, Unit } from "./parts.tsx";
import { Cost, Lines, Memories, Proof, Totals } from "./sections.tsx";

/** Tells our files from those of others. */
export const MARK = '<meta name="generator" content="gsd report">';

export const asset = (name: string): string => readFileSync(join(PACKAGE_DIR, "build/gsd/web", name), "utf8");

export const documentOf = (head: string, body: string): string =>
  `<!doctype html><html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">${head}</head><body>${body}</body></html>\n`;

const POLICY = `<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">`;

const page = (title: string, body: ComponentChildren): string =>
  documentOf(
    `${MARK}${POLICY}${render(<title>{title}</title>)}<style>${asset("style.css")}</style>`,
    render(
      <main class="report">
        {body}
        <small>Written by gsd on {localTime(Date.now()).slice(0, 16)}</small>
      </main>,
    ),
  );

export function reportPage(project: string, index: string, pictures: Pictures): string {
  const { summary, proof, graph, timeline, cost, changes, knowledge } = pictures;
  const { id, title, state, target, commit, attention, stops, questions, tryIt } = summary;
  const unproven = proof
    .filter(({ status }) => status === "unmet" || status === "unreviewed")
    .map((row) => `${row.id} is ${row.status}: ${row.text}`);
  const asked = questions
    .filter(({ unitId }) => headOf(unitId) === id)
    .map((open) => `Open question: ${open.question}`);
  const forPerson = [...stops.map(({ cause }) => cause), ...asked, ...unproven, ...attention];
  return page(
    `${id} ${title}`,
    <>
      <header>
        <small>
          <a href={index}>{project}</a> / {id} {commit && `/ ${target} at ${commit.slice(0, 7)}`}
        </small>
        <h1>
          {title} <Badge of={state} />
        </h1>
      </header>
      <Totals {...summary} />
      <Lines title="Needs a person's eye" of={forPerson} none="Nothing was waived, weakened, assumed or left open." />
      <Proof rows={proof} />
      <Lines title="Try it" of={tryIt} />
      <Card title="What changed">
        <List of={changes} none="No task has landed.">
          {(change) => (
            <>
              <Unit id={change.unitId} />
              <p>
                <b>{change.title}</b> {change.summary}
                <small> {change.files.join(", ")}</small>
              </p>
            </>
          )}
        </List>
      </Card>
      <Plan slices={graph} />
      <Timeline {...timeline} />
      <Cost {...cost} />
      <Card title="What it learned">
        <Memories of={knowledge} />
      </Card>
    </>,
  );
}

type IndexRow = MilestoneHead & { spend: Spend; file?: string };

export const indexPage = (project: string, rows: IndexRow[], knowledge: Pictures["knowledge"]): string =>
  page(
    `${project}: reports`,
    <>
      <h1>{project}</h1>
      <Card title="Milestones">
        <Table of={rows} kind="numbers" heads={["Milestone", "Status", "Tasks", "Spent"]}>
          {({ id, title, status, tasks, spend, file }) => (
            <>
              <td>
                <a href={file}>{`${id} ${title}`}</a>
              </td>
              <td>
                <Badge of={status} />
              </td>
              <td>{`${tasks.done} of ${tasks.total}`}</td>
              <td>{amountOf(spend)}</td>
            </>
          )}
        </Table>
      </Card>
      <Card title="Knowledge">
        <Memories of={knowledge} />
      </Card>
    </>,
  );
