/** Shows a run's progress by following the journal: live on a terminal, as plain lines anywhere else. */

import { clip, duration, oneLine, printable } from "../../core/text.ts";
import { pulseOf, renderPulse } from "../../report/account.ts";
import type { JournalEntry } from "../../store/database.ts";
import type { Store } from "../../store/store.ts";
import { printAside } from "./output.ts";

const TICK_MS = 250;
const QUIET_MS = 60_000;

/** Calls `show` with each new entry, and `tick` a few times a second. */
export function followJournal(store: Store, show: (entry: JournalEntry) => void, tick?: () => void): () => void {
  let seen = store.journalEnd();
  const flush = (): void => {
    const end = store.journalEnd();
    const entries = store.journalAfter(seen);
    seen = Math.max(end, entries.at(-1)?.id ?? 0);
    for (const entry of entries) show(entry);
  };
  const unsubscribe = store.db.subscribe(flush);
  const interval = setInterval(() => {
    flush();
    tick?.();
  }, TICK_MS);
  return () => {
    clearInterval(interval);
    unsubscribe();
    flush();
  };
}

export interface Display {
  say(text: string): void;
  /** Takes the live lines off the screen while `job` talks to the user. */
  aside<T>(job: () => Promise<T>): Promise<T>;
  follow(store: Store): () => void;
}

export async function createDisplay(): Promise<Display> {
  const isLive = process.stderr.isTTY && process.env.TERM !== "dumb";
  const live = isLive ? (await import("log-update")).createLogUpdate(process.stderr, { showCursor: true }) : undefined;
  let isAside = false;
  const heldBack: string[] = [];
  const say = (text: string): void => {
    if (isAside) return void heldBack.push(text);
    live?.clear();
    printAside(text);
  };

  const follow = (store: Store): (() => void) => {
    let lastLineAt = Date.now();
    const frame = (): string[] => {
      const run = store.runs.last();
      const id = run?.options.rushId ?? run?.options.milestoneId;
      if (!run || !id || run.endedAt !== null) return [];
      const pulse = pulseOf(store, id);
      const wait = (store.fact<number>("waiting-until") ?? 0) - Date.now();
      const lines = pulse.running.map(({ unitId, doing }) => `  ${unitId} ${doing}`);
      return [
        renderPulse(pulse, Date.now() - run.startedAt) +
          (wait > 0 ? `; waiting ${duration(wait)} for the provider` : ""),
        ...(lines.length > 0 ? lines : ["  running the engine's own steps"]),
      ];
    };
    const show = ({ event, unitId, text = "" }: JournalEntry): void => {
      const isTalk = unitId?.startsWith("talk/");
      // A dialog shows the question and its answer, and the account the stop.
      if ((isTalk && event.startsWith("question")) || event === "run-halted") return;
      const counts = event === "task-landed" && !live ? ` [${frame()[0]}]` : "";
      say(`${unitId && !isTalk ? `${unitId} ` : ""}${event === "warning" ? "Warning: " : ""}${text}${counts}`);
      lastLineAt = Date.now();
    };
    const tick = (): void => {
      const fit = (line: string): string =>
        clip(printable(line).replace(/(?<=\S)\s+/g, " "), (process.stderr.columns || 80) - 1);
      if (live && !isAside) {
        live(
          frame()
            .slice(0, Math.max(2, (process.stderr.rows || 24) - 2))
            .map(fit)
            .join("\n"),
        );
      }
      if (!live && Date.now() - lastLineAt > QUIET_MS) {
        show({ id: 0, at: 0, event: "pulse", text: frame().map(oneLine).join("; ") });
      }
    };
    // Someone who joins a run that is under way sees at once where it stands.
    if (!live && store.runs.last()?.pid !== process.pid && store.runs.live()?.startedAt) lastLineAt = 0;
    const stop = followJournal(store, show, tick);
    return () => {
      stop();
      live?.clear();
    };
  };

  const aside = <T>(job: () => Promise<T>): Promise<T> => {
    live?.clear();
    isAside = true;
    return job().finally(() => {
      isAside = false;
      for (const text of heldBack.splice(0)) say(text);
    });
  };
  return { say, aside, follow };
}
