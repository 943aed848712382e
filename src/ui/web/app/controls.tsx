/** The forms, buttons and dialogs by which the page acts. */
import type { VNode } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import { type Dialog, dialogOf } from "../../../core/dialog.ts";
import type { Stop } from "../../../core/stops.ts";
import { Card, type Parent, Prose, Unit } from "../../../report/html/parts.tsx";
import type { Pulse } from "../desk.ts";
import type { Views } from "../views.ts";
import { api, go, Live } from "./link.ts";

/** A button that runs a command. */
export function Do({
  line,
  isMain,
  label,
  children,
}: Parent & { line: string[]; isMain?: boolean; label?: string }): VNode {
  const { run } = useContext(Live);
  const [isBusy, setBusy] = useState(false);
  const [command = "", ...words] = line;
  const press = (): void => {
    setBusy(true);
    if (!isBusy) void run(command, ...words).finally(() => setBusy(false));
  };
  return (
    <button type="button" class={isMain ? "main" : ""} aria-label={label} aria-busy={isBusy} onClick={press}>
      {children}
    </button>
  );
}

type AskProps = Parent & { label: string; verb: string; type?: "password"; mayBeEmpty?: boolean };

/** One line of text and a button. The text stays until it has been taken. */
export function Ask({
  label,
  verb,
  type,
  mayBeEmpty,
  children,
  onText,
}: AskProps & { onText(text: string): unknown }): VNode {
  const [text, setText] = useState("");
  const [isBusy, setBusy] = useState(false);
  const submit = async (event: Event): Promise<void> => {
    event.preventDefault();
    setBusy(true);
    if (await onText(text.trim())) setText("");
    setBusy(false);
  };
  return (
    <form class="line" onSubmit={submit}>
      {children}
      <input
        type={type as "text"}
        value={text}
        placeholder={label}
        required={!mayBeEmpty}
        aria-label={label}
        onInput={(event) => setText(event.currentTarget.value)}
      />
      <button type="submit" disabled={isBusy}>
        {verb}
      </button>
    </form>
  );
}

export function Modal({
  title,
  isWide,
  onClose,
  children,
}: Parent & { title: string; isWide?: boolean; onClose(): void }): VNode {
  const own = useRef<HTMLDialogElement>(null);
  useEffect(() => {
    own.current?.showModal();
    own.current?.querySelector<HTMLElement>("input, textarea")?.focus();
  }, []);
  const close = (
    <button type="button" onClick={() => own.current?.close()}>
      Close
    </button>
  );
  return (
    <dialog ref={own} class={isWide ? "drawer" : ""} aria-label={title} onClose={onClose}>
      <Card title={title} aside={close}>
        {children}
      </Card>
    </dialog>
  );
}

function Choices({ dialog, onAnswer }: { dialog: Dialog; onAnswer(text: string): unknown }): VNode {
  const { options = [], multiple, isOpen, secret, fallback } = dialog;
  const [chosen, setChosen] = useState<string[]>([]);
  const toggle = (label: string): void =>
    setChosen(chosen.includes(label) ? chosen.filter((other) => other !== label) : [...chosen, label]);
  return (
    <>
      <div class="line">
        {options.map(({ label, description }) => (
          <button
            type="button"
            key={label}
            aria-pressed={multiple ? chosen.includes(label) : undefined}
            onClick={() => (multiple ? toggle(label) : onAnswer(label))}
          >
            {label} <small>{description}</small>
          </button>
        ))}
      </div>
      {(isOpen || multiple || options.length === 0) && (
        <Ask
          label={fallback ?? "Your own answer"}
          verb="Answer"
          type={secret ? "password" : undefined}
          mayBeEmpty={chosen.length > 0 || fallback !== undefined}
          onText={(text) => onAnswer([...chosen, text].filter(Boolean).join(", ") || (fallback ?? ""))}
        />
      )}
    </>
  );
}

/** What a running command asks. Closing it answers nothing. */
export function Prompt({ dialog }: { dialog: Dialog & { id: number } }): VNode {
  const reply = (value?: string): Promise<unknown> => api("reply", {}, { id: dialog.id, value });
  return (
    <Modal title={dialog.title} onClose={() => reply()}>
      {dialog.detail && <pre>{dialog.detail}</pre>}
      <Choices dialog={dialog} onAnswer={reply} />
    </Modal>
  );
}

/** A command that has not ended. The project's run has Pause and Stop instead. */
export const Busy = ({ id, name, said }: Pulse["jobs"][number]): VNode => (
  <section class="card">
    <div class="line">
      <i class="spinner" /> <code>gsd {name}</code> is running.
      <button type="button" onClick={() => api("end", {}, { id })}>
        End it
      </button>
    </div>
    {said && <pre>{said}</pre>}
  </section>
);

export function Question({ question }: { question: Views["home"]["questions"][number] }): VNode {
  const { run } = useContext(Live);
  const { id, kind, unitId, plan } = question;
  return (
    <section class="card alert">
      <p>
        <Unit id={unitId} /> asks:{" "}
        <b>
          <Prose text={question.question} />
        </b>
      </p>
      {plan && <pre>{plan}</pre>}
      {kind === "uat" ? (
        <Ask
          label="What is wrong"
          verb="Reject"
          onText={(why) => run("uat-answer", "reject", `--question=${id}`, `--rationale=${why}`)}
        >
          <Do line={["uat-answer", "accept", `--question=${id}`]}>Accept</Do>
        </Ask>
      ) : (
        <Choices dialog={dialogOf(question)} onAnswer={(text) => run("answer", "--", String(id), text)} />
      )}
    </section>
  );
}

export function Blocker({ stop, goOn }: { stop: Stop; goOn: string | undefined }): VNode {
  const { run } = useContext(Live);
  const [, unit] = /^gsd retry (\S+)$/.exec(stop.command) ?? [];
  const retry = async (note: string): Promise<boolean> =>
    (await run("retry", unit ?? "", ...(note ? [`--note=${note}`] : []))) && (!goOn || run(goOn));
  return (
    <section class="card alert is-blocked">
      <p>{stop.cause}</p>
      {unit && <Ask label="Advice (optional)" verb="Retry" mayBeEmpty onText={retry} />}
      {stop.kind === "budget" && (
        <div class="line">
          <Do line={[stop.command]}>{stop.command}</Do>
        </div>
      )}
      <small>
        <Prose text={`Commands that get past it: \`${[stop.command, ...(stop.alternatives ?? [])].join("`, `")}\``} />
      </small>
    </section>
  );
}

export function NewMilestone({ root, milestones, isLive }: Views["home"]): VNode {
  const { run } = useContext(Live);
  // A draft outlasts a change of view and a refusal, and lapses once it has become a milestone.
  const draft = `draft ${milestones.length} ${root}`;
  const [spec, setSpec] = useState(sessionStorage.getItem(draft) ?? "");
  const edit = (text: string): void => {
    setSpec(text);
    sessionStorage.setItem(draft, text);
  };
  const start = async (event: SubmitEvent & { currentTarget: HTMLFormElement }): Promise<void> => {
    event.preventDefault();
    const { budget, approve } = Object.fromEntries(new FormData(event.currentTarget));
    const flags = [...(budget ? [`--budget=${budget}`] : []), ...(approve ? ["--approve"] : [])];
    const source = `--context${/^\S+\.(md|txt)$/i.test(spec.trim()) ? "" : "-text"}=${spec.trim()}`;
    if (await (isLive ? run("queue", "--", "add", spec.trim()) : run("auto", source, ...flags)))
      go({ view: isLive ? "queue" : undefined, milestone: undefined });
  };
  return (
    <Card title="New milestone">
      <form class="stack" onSubmit={start}>
        <textarea
          required
          rows={14}
          value={spec}
          onInput={(event) => edit(event.currentTarget.value)}
          aria-label="Spec"
          placeholder="Paste a spec, write a one-line idea, or give the path of a spec file."
        />
        <div class="line">
          <button type="submit" class="main">
            {isLive ? "Add to the queue" : "Start"}
          </button>
          <label hidden={isLive}>
            <input type="checkbox" name="approve" /> Show me the plan first
          </label>
          <label hidden={isLive}>
            Budget in $ <input type="number" name="budget" min="0.01" step="any" />
          </label>
        </div>
      </form>
    </Card>
  );
}
