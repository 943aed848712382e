import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { Badge, Empty, List, Prose, usePage } from "../../../report/html/parts.tsx";
import { Modal } from "./controls.tsx";
import { go, useView } from "./link.ts";

const SPEAKERS: Record<string, string> = { user: "From gsd", assistant: "Model", toolResult: "Result" };
const LINES: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk", d: "file" };

function Diff({ text }: { text: string }): VNode {
  const [lines, more] = usePage(text.replace(/^(index \w+\.\.\w+.*\n)--- .*\n\+\+\+ .*\n/gm, "").split("\n"), 600);
  if (!text) return <Empty>No change has been saved yet.</Empty>;
  return (
    <pre class="diff">
      {lines.map((line, at) => (
        <span key={at} class={LINES[line.charAt(0)]}>{`${line}\n`}</span>
      ))}
      {more}
    </pre>
  );
}

/** One unit's task, transcript and diff. */
export function UnitPanel({ id }: { id: string }): VNode {
  const [attempt, setAttempt] = useState<string>();
  const [tab, setTab] = useState("Transcript");
  const { task, attempts = [], shown, messages = [], diff = "" } = useView("unit", { unit: id, attempt }) ?? {};
  return (
    <Modal title={`${id} ${task?.title ?? ""}`} isWide onClose={() => go({ unit: undefined })}>
      {task && (
        <>
          <p>
            <Prose text={task.report?.summary ?? task.do} />
          </p>
          <p>
            <Badge of={task.proof?.level ?? task.status} /> <code>{task.check}</code>{" "}
            <small>{task.covers.join(" ")}</small>
          </p>
        </>
      )}
      <div class="line">
        {(task ? ["Transcript", "Diff"] : []).map((name) => (
          <button type="button" key={name} aria-pressed={tab === name} onClick={() => setTab(name)}>
            {name}
          </button>
        ))}
        {attempts.length > 1 && tab === "Transcript" && (
          <select aria-label="Attempt" value={shown} onChange={(event) => setAttempt(event.currentTarget.value)}>
            {attempts.map((own, at) => (
              <option key={own.id} value={own.id}>{`${at + 1}. ${own.type}: ${own.outcome ?? "open"}`}</option>
            ))}
          </select>
        )}
      </div>
      {tab === "Diff" ? (
        <Diff text={diff} />
      ) : (
        <List of={messages} none="There is no transcript: no session has begun, or it was cleaned up.">
          {({ role, text }) => (
            <details class="message" open={role === "assistant" || text.length < 400}>
              <summary>{SPEAKERS[role] ?? role}</summary>
              <pre>{text}</pre>
            </details>
          )}
        </List>
      )}
    </Modal>
  );
}
