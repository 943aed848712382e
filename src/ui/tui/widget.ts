/** The lines above the chat's editor. */

import type { Preferences } from "../../config/settings/table.ts";
import { firstLine, listed, oneLine, plural } from "../../core/text.ts";
import { type Board, figuresOf } from "../../report/board.ts";
import { crop, type Paint, rowLine, spread, type Tone, windowOf } from "./paint.ts";

const BAR = 10;

const TONES: Partial<Record<Board["state"], Tone>> = {
  running: "accent",
  delivered: "success",
  pausing: "warning",
  paused: "warning",
  blocked: "warning",
  stopped: "warning",
};

export function headline(paint: Paint, { id, title, state, tasks }: Board, width: number): string {
  const filled = Math.round((BAR * tasks.done) / (tasks.total || 1));
  const bar =
    tasks.total > 0
      ? ` ${paint("success", "━".repeat(filled))}${paint("dim", "╌".repeat(BAR - filled))} ${tasks.done}/${tasks.total}`
      : "";
  return spread(paint("bold", `${id} ${title}`.trim()), paint(TONES[state] ?? "dim", state) + bar, width);
}

/** What is under way apart from sessions, and what waits for the user. */
export function noticeLines(paint: Paint, { checks, mergeQueue, questions, stops }: Board): string[] {
  const machine = [
    checks.length > 0 && `Checks: ${listed(checks.map(oneLine), 2)}`,
    mergeQueue.length > 0 && `Merge queue: ${listed(mergeQueue, 4)}`,
  ];
  const more = (items: unknown[]): string => (items.length > 1 ? ` (+${items.length - 1})` : "");
  const [question] = questions;
  const [stop] = stops;
  return [
    machine.some(Boolean) && paint("dim", machine.filter(Boolean).join(" · ")),
    question && paint("warning", `? /gsd answer${more(questions)}: ${question.question}`),
    stop && paint("warning", `! /${stop.command}${more(stops)}: ${firstLine(stop.cause)}`),
  ].filter((line) => typeof line === "string");
}

/** `hint` says which keys do what. */
export function widgetLines(
  paint: Paint,
  board: Board,
  size: Exclude<Preferences["widget_mode"], "off">,
  hint: string,
  width: number,
  rows: number,
): string[] {
  const figures = figuresOf(board).join(" · ");
  if (size === "min") {
    const { id, state, tasks, questions } = board;
    const waiting = questions.length > 0 ? paint("warning", ` · ${plural(questions.length, "question")}`) : "";
    const progress = paint("accent", `${id} ${state}${tasks.total > 0 ? ` ${tasks.done}/${tasks.total}` : ""}`);
    return [crop(progress + waiting + paint("dim", ` · ${figures}`), width)];
  }
  const room = Math.max(3, Math.floor(rows / 3) - 2);
  const isWhole = size === "full" && board.rows.length <= room;
  const next = board.rows.findIndex(({ mark }) => mark !== "done" && mark !== "dropped");
  const around = windowOf(board.rows, next + Math.floor(room / 2), room).shown;
  const showsAllActive = board.active.every(({ unitId }) => around.some((row) => row.unitId === unitId));
  const tree =
    isWhole || (size === "full" && showsAllActive) ? around : board.active.slice(0, size === "full" ? room : 4);
  return [
    headline(paint, board, width),
    ...tree.map((row) => rowLine(paint, row, width)),
    ...noticeLines(paint, board).map((line) => crop(line, width)),
    ...(size === "full" && figures.length + hint.length + 2 > width
      ? [crop(paint("dim", figures), width), crop(paint("dim", hint), width)]
      : [spread(paint("dim", figures), size === "full" ? paint("dim", hint) : "", width)]),
  ];
}
