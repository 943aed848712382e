/** One component for each entry of the navigation. */

import type { VNode } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import type { Examination } from "../../../care/doctor.ts";
import { awaitedBy, isUnfinished } from "../../../core/queue.ts";
import type { Board } from "../../../report/board.ts";
import { localTime } from "../../../report/figures.ts";
import { Plan, SLICES_SHOWN, Timeline } from "../../../report/html/charts.tsx";
import { Badge, Card, Empty, List, Prose, Unit } from "../../../report/html/parts.tsx";
import { Cost, Lines, Memories, Proof, Totals } from "../../../report/html/sections.tsx";
import type { Ending } from "../../job.ts";
import type { Views } from "../views.ts";
import { Ask, Do, NewMilestone } from "./controls.tsx";
import { api, Live, linkTo, useView } from "./link.ts";

type Home = Views["home"];
export type Screen = (home: Home) => VNode | null;

const NOTHING = <Empty>No milestone yet.</Empty>;

function useSearch(label: string): [(text: string) => boolean, VNode] {
  const [words, setWords] = useState("");
  return [
    (text) => text.toLowerCase().includes(words.toLowerCase()),
    <input
      key={label}
      type="search"
      aria-label={label}
      placeholder={label}
      onInput={(event) => setWords(event.currentTarget.value)}
    />,
  ];
}

function Now({ active, checks }: Pick<Board, "active" | "checks">): VNode {
  const { run } = useContext(Live);
  return (
    <Card title="Now">
      <List of={[...active, ...checks.map((note) => ({ unitId: "", note }))]} none="Nothing is under way.">
        {({ unitId, note }) => (
          <>
            <i class="spinner" /> {unitId ? <Unit id={unitId} /> : <small>Check</small>} <p>{note}</p>
          </>
        )}
      </List>
      <Ask label="Tell the workers something" verb="Steer" onText={(text) => run("steer", "--", text)} />
    </Card>
  );
}

const Tasks: Screen = (home) => {
  const { summary, errand } = home;
  const slices = useView("graph") ?? [];
  const [matches, search] = useSearch("Find tasks by name or state");
  if (!summary) return errand ? <Now {...errand} /> : <NewMilestone {...home} />;
  const found = slices.flatMap((slice) => {
    const tasks = slice.tasks.filter(({ id, title, mark }) => matches(`${id} ${title} ${mark}`));
    return tasks.length > 0 || matches(slice.title) ? { ...slice, tasks } : [];
  });
  return (
    <>
      <Totals {...summary} />
      {(errand || summary.state !== "delivered") && <Now {...(errand ?? summary)} />}
      <Lines title="Worth a look" of={summary.attention} />
      <Lines title="Try it" of={summary.tryIt} />
      {summary.tasks.total > 20 && search}
      <Plan
        slices={
          slices.length > SLICES_SHOWN ? found.toSorted((a, b) => +(a.mark === "done") - +(b.mark === "done")) : found
        }
      />
    </>
  );
};

const Activity: Screen = () => {
  const [timeline, journal] = [useView("timeline"), useView("journal")];
  return (
    <>
      {timeline && <Timeline {...timeline} />}
      <Card title="Journal">
        <List of={journal ?? []} size={50} none="Nothing has happened yet.">
          {({ at, unitId, text }) => (
            <>
              <small>{localTime(at).slice(5)}</small> {unitId && <Unit id={unitId} />} <p>{text}</p>
            </>
          )}
        </List>
      </Card>
    </>
  );
};

const ProofScreen: Screen = ({ summary }) => {
  const rows = useView("proof");
  return summary ? rows ? <Proof rows={rows} /> : null : NOTHING;
};

const CostScreen: Screen = ({ summary }) => {
  const cost = useView("cost");
  return summary ? (
    <>
      <Totals {...summary} /> {cost && <Cost {...cost} />}
    </>
  ) : (
    NOTHING
  );
};

const Queue: Screen = ({ milestones }) => {
  const waiting = milestones.filter(isUnfinished);
  const row = (head: Home["milestones"][number]): VNode => (
    <>
      <p>
        <a href={linkTo({ view: undefined, milestone: head.id })}>{`${head.id} ${head.title}`}</a>{" "}
        <small>
          {head.tasks.total > 0 ? `${head.tasks.done} of ${head.tasks.total} tasks` : "not planned"}
          {awaitedBy(head, milestones).map((id) => `, after ${id}`)}
        </small>
      </p>
      <Badge of={head.status} />
    </>
  );
  const move = (id: string, place: number, word: string, sign: string): VNode => (
    <Do line={["queue", "move", id, String(Math.min(waiting.length, Math.max(1, place)))]} label={`Move ${id} ${word}`}>
      {sign}
    </Do>
  );
  return (
    <>
      <Card title="Queue">
        <List of={waiting} none="Nothing is waiting.">
          {(head, at) => (
            <>
              {row(head)} {move(head.id, at, "up", "↑")} {move(head.id, at + 2, "down", "↓")}
              <Do line={[head.status === "open" ? "park" : "unpark", head.id]}>
                {head.status === "open" ? "Park" : "Unpark"}
              </Do>
            </>
          )}
        </List>
      </Card>
      <Card title="Finished">
        <List of={milestones.filter((head) => !isUnfinished(head)).reverse()} none="Nothing yet.">
          {row}
        </List>
      </Card>
    </>
  );
};

const Knowledge: Screen = () => {
  const { run } = useContext(Live);
  const { memories = [], captures = [] } = useView("knowledge") ?? {};
  const [matches, search] = useSearch("Search");
  return (
    <>
      <Card
        title="Captures"
        aside={captures.some(({ resolution }) => !resolution) && <Do line={["triage"]}>Triage</Do>}
      >
        <List of={captures.toReversed()} none="Jot down a thought without disturbing the run.">
          {({ text, resolution }) => (
            <>
              <p>{text}</p> <small>{resolution ?? "waiting"}</small>
            </>
          )}
        </List>
        <Ask label="A thought" verb="Capture" onText={(text) => run("capture", "--", text)} />
      </Card>
      <Card title="Knowledge" aside={search}>
        <Memories of={memories.filter(({ kind, text }) => matches(`${kind} ${text}`))} />
        <Ask label="A rule for every session" verb="Add rule" onText={(text) => run("knowledge", "--", "rule", text)} />
      </Card>
    </>
  );
};

const Health: Screen = () => {
  const [doctor, setDoctor] = useState<Pick<Examination, "issues" | "summary">>();
  const [past, setPast] = useState("Looking…");
  const ask = (command: string, ...words: string[]): Promise<string> =>
    api<Ending>("run", {}, { command, words }).then(({ text }) => text);
  const examine = (...flags: string[]): void =>
    void ask("doctor", "--json", ...flags)
      .then((text) => (text.startsWith("{") ? JSON.parse(text) : { issues: [], summary: text }))
      .then(setDoctor, (error) => setDoctor({ issues: [], summary: error.message }));
  useEffect(() => {
    examine();
    ask("forensics").then(setPast, (error) => setPast(error.message));
  }, []);
  const fix = (
    <button type="button" onClick={() => examine("--fix")}>
      Fix what is safe
    </button>
  );
  return (
    <>
      <Card title="Machine, settings and store" aside={fix}>
        <List of={doctor?.issues ?? []} none={doctor?.summary ?? "Looking…"}>
          {({ severity, message }) => (
            <>
              <Badge of={severity} />
              <p>
                <Prose text={message} />
              </p>
            </>
          )}
        </List>
      </Card>
      <Card title="Past runs">
        <p>{past}</p>
      </Card>
    </>
  );
};

const Settings: Screen = () => {
  const { run } = useContext(Live);
  const [scope, setScope] = useState<string[]>([]);
  const [matches, search] = useSearch("Search");
  const settings = (useView("settings") ?? []).filter(({ key, doc }) => matches(`${key} ${doc}`));
  const save = (key: string, text: string): unknown => run("prefs", ...scope, key, text.trim() || "--unset");
  return (
    <Card title="Preferences" aside={search}>
      <label>
        <input type="checkbox" onChange={(event) => setScope(event.currentTarget.checked ? ["--global"] : [])} /> Save
        changes for all projects
      </label>
      <List of={settings} size={300} none="No preference matches.">
        {({ key, doc, expects, choices, text, file }) => (
          <>
            <p>
              <b>{key}</b>{" "}
              {file && (
                <span class="badge is-active" title={file}>
                  set
                </span>
              )}
              <br />
              <small>
                <Prose text={doc} />
              </small>
            </p>
            <input
              key={key + text}
              defaultValue={text}
              placeholder={expects}
              title={expects}
              list={key}
              aria-label={key}
              onChange={(event) => save(key, event.currentTarget.value)}
            />
            <datalist id={key}>
              {choices.map((choice) => (
                <option key={choice} value={choice} />
              ))}
            </datalist>
          </>
        )}
      </List>
    </Card>
  );
};

export const SCREENS: Record<string, Screen> = {
  tasks: Tasks,
  timeline: Activity,
  proof: ProofScreen,
  cost: CostScreen,
  queue: Queue,
  knowledge: Knowledge,
  health: Health,
  preferences: Settings,
};
