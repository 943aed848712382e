import { render, type VNode } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../../../core/text.ts";
import { Badge, OpenUnit } from "../../../report/html/parts.tsx";
import type { Ending } from "../../job.ts";
import type { Views } from "../views.ts";
import { Ask, Blocker, Busy, Do, Modal, NewMilestone, Prompt, Question } from "./controls.tsx";
import { api, go, here, Live, linkTo, type Place, signIn, usePulse, useView } from "./link.ts";
import { SCREENS } from "./screens.tsx";
import { UnitPanel } from "./unit.tsx";

const TOAST_MS = 6000;
const NAMES = Object.keys(SCREENS);

const openUnit = (unit: string): void => go({ unit });

function Buttons({ summary, isLive, goOn }: Views["home"]): VNode {
  const { id = "", state } = summary ?? {};
  const isIdle = !isLive && ["open", "paused", "stopped", "blocked"].includes(state ?? "");
  return (
    <div class="line">
      {isIdle && (
        <Do isMain line={[goOn]}>
          {state === "open" ? "Start" : "Resume"}
        </Do>
      )}
      {state === "held" && (
        <Do isMain line={["deliver", id]}>
          Deliver
        </Do>
      )}
      {isLive && (state === "pausing" ? <Do line={["resume"]}>Go on</Do> : <Do line={["pause"]}>Pause</Do>)}
      {isLive && <Do line={["stop"]}>Stop</Do>}
      {summary && <Do line={["report", id]}>Report</Do>}
    </div>
  );
}

function Page({ view = "tasks", unit }: Place): VNode | null {
  const { run, tell, pulse } = useContext(Live);
  const home = useView("home");
  const [asking, setAsking] = useState<"project" | "command">();
  useEffect(() => {
    const onKey = ({ key, target, ctrlKey, metaKey, altKey }: KeyboardEvent): void => {
      if (ctrlKey || metaKey || altKey || (target as Element).closest("input, textarea, select, dialog")) return;
      const next = key === "n" ? "new" : NAMES[Number(key) - 1];
      if (next) go({ view: next });
      if (key === ":" || key === "p") setTimeout(setAsking, 0, key === "p" ? "project" : "command");
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  if (!home) return null;
  const { name, projects, questions, summary, isLive } = home;
  const Screen = NAMES.includes(view) ? SCREENS[view] : undefined;
  const close = (): void => setAsking(undefined);
  const switchTo = (project: string): Promise<void> =>
    api<Views["home"]>("view/home", { project })
      .then(
        ({ root }) => go({ project: root, milestone: undefined, unit: undefined }),
        (error) => tell({ exitCode: 1, text: messageOf(error) }),
      )
      .then(close);
  const runLine = (line: string): unknown => {
    close();
    return run(line);
  };
  document.title = `${questions.length > 0 ? `(${questions.length}) ` : ""}${name} · gsd`;
  return (
    <div class="app">
      <nav>
        <button
          type="button"
          class="project"
          aria-label={`Switch project: ${name}`}
          onClick={() => setAsking("project")}
        >
          <b>gsd</b> <span>{name}</span> <kbd>p</kbd>
        </button>
        {[...NAMES, "new"].map((own, at) => (
          <a key={own} href={linkTo({ view: own })} aria-current={own === view && "page"}>
            {own === "new" ? "new milestone" : own} <kbd>{own === "new" ? "n" : at + 1}</kbd>
          </a>
        ))}
        <button type="button" onClick={() => setAsking("command")}>
          Command <kbd>:</kbd>
        </button>
      </nav>
      <main>
        <header>
          <h1>
            {summary && <small>{summary.id}</small>} {summary?.title ?? name} {summary && <Badge of={summary.state} />}
          </h1>
          <Buttons {...home} />
        </header>
        {summary && <progress aria-label="Tasks landed" value={summary.tasks.done} max={summary.tasks.total || 1} />}
        {pulse?.jobs.map((job) => !(job.runsAgents && isLive) && <Busy key={job.id} {...job} />)}
        {questions.map((question) => (
          <Question key={question.id} question={question} />
        ))}
        {summary?.stops.slice(0, 10).map((stop) => (
          <Blocker key={stop.cause} stop={stop} goOn={isLive ? undefined : home.goOn} />
        ))}
        {Screen ? <Screen {...home} /> : <NewMilestone {...home} />}
      </main>
      {unit && <UnitPanel key={unit} id={unit} />}
      {asking === "command" && (
        <Modal title="Run a command" onClose={close}>
          <Ask label='Such as: waive C3 --reason "out of scope"' verb="Run" onText={runLine} />
        </Modal>
      )}
      {asking === "project" && (
        <Modal title="Switch project" onClose={close}>
          <Ask label="A folder" verb="Open" onText={switchTo} />
          {projects.map((project) => (
            <button type="button" key={project} onClick={() => switchTo(project)}>
              {project}
            </button>
          ))}
        </Modal>
      )}
    </div>
  );
}

function Project(place: Place): VNode {
  const { pulse, trouble } = usePulse();
  const [toast, setToast] = useState<Ending>();
  const told = useRef<number | undefined>(undefined);
  const tell = (ending: Ending): void => {
    if (ending.text) setToast(ending);
    const isBrief = ending.exitCode === 0 && ending.text.length < 200;
    if (isBrief) setTimeout(() => setToast((shown) => (shown === ending ? undefined : shown)), TOAST_MS);
  };
  const run = async (command: string, ...words: string[]): Promise<boolean> => {
    const failure = (error: unknown): Ending => ({ exitCode: 1, text: messageOf(error) });
    const ending = await api<Ending>("run", {}, { command, words }).catch(failure);
    tell(ending);
    return ending.exitCode === 0;
  };
  useEffect(() => {
    const last = pulse?.news;
    if (last && told.current !== undefined && last.id !== told.current) tell(last);
    if (pulse) told.current = last?.id ?? 0;
  }, [pulse]);
  const [dialog] = pulse?.dialogs ?? [];
  return (
    <Live.Provider value={{ pulse, run, tell }}>
      <OpenUnit.Provider value={openUnit}>
        {trouble && (
          <p class="trouble" role="alert">
            {trouble}
          </p>
        )}
        <Page {...place} />
        {dialog && <Prompt key={dialog.id} dialog={dialog} />}
        <div role="status">
          {toast && (
            <div class={`toast ${toast.exitCode === 1 ? "is-error" : ""}`}>
              <pre>{toast.text}</pre>
              <button type="button" aria-label="Dismiss" onClick={() => setToast(undefined)}>
                ×
              </button>
            </div>
          )}
        </div>
      </OpenUnit.Provider>
    </Live.Provider>
  );
}

async function show(): Promise<void> {
  await signIn();
  render(<Project key={here().project} {...here()} />, document.body);
}

addEventListener("hashchange", show);
void show();
