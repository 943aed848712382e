/** Puts dialogs to the program that started gsd, as JSON lines, and reads its replies and steering. */
import { createInterface } from "node:readline";
import type { Dialogs } from "../../core/dialog.ts";
import { printAside, printJson } from "./output.ts";

interface Line {
  type?: string;
  id?: string | number;
  value?: string | string[];
  confirmed?: boolean;
  message?: string;
}

export interface Supervision {
  dialog: Dialogs;
  say(text: string): void;
  onSteer?(message: string): void;
}

export function supervise(timeoutMs: number): Supervision {
  const waiting = new Map<string, (answer: string | undefined) => void>();
  let isClosed = false;
  let count = 0;
  const receive = ({ type, id, value, confirmed, message }: Line): void => {
    if (type === "extension_ui_response") {
      waiting.get(String(id))?.(
        confirmed === true ? "yes" : value === undefined ? undefined : [value].flat().join(", "),
      );
    } else if (["prompt", "steer", "follow_up"].includes(type ?? "") && typeof message === "string")
      supervision.onSteer?.(message);
    else printAside(`Ignored a line of type "${type}" on standard input.`);
  };
  createInterface({ input: process.stdin })
    .on("line", (line) => {
      try {
        if (line.trim()) receive(JSON.parse(line));
      } catch {
        printAside("Ignored a line on standard input that is not a JSON object.");
      }
    })
    .on("close", () => {
      isClosed = true;
      for (const settle of waiting.values()) settle(undefined);
    });

  const supervision: Supervision = {
    say: (message) =>
      printJson({ type: "extension_ui_request", id: `n${++count}`, method: "notify", message, event: "said" }),
    async dialog(dialog, signal) {
      const { title, detail, options = [], question, isConfirmation, multiple, secret } = dialog;
      const id = String(question?.id ?? `d${++count}`);
      const method = isConfirmation ? "confirm" : options.length > 0 ? "select" : "input";
      const fields = {
        confirm: { message: detail ?? title },
        select: { options: options.map(({ label }) => label), allowMultiple: multiple },
        input: { secure: secret === undefined ? undefined : true },
      };
      printJson({
        type: "extension_ui_request",
        id,
        method,
        unitId: question?.unitId,
        title,
        ...fields[method],
        dialog,
      });
      if (isClosed) return undefined;
      const { promise, resolve } = Promise.withResolvers<string | undefined>();
      const giveUp = (type: string) => (): void => {
        if (waiting.delete(id)) printJson({ type, id, method });
        resolve(undefined);
      };
      const timer = setTimeout(
        giveUp("supervised_timeout"),
        Math.min(timeoutMs || Number.POSITIVE_INFINITY, 2 ** 31 - 1),
      );
      signal?.addEventListener("abort", giveUp("supervised_withdrawn"));
      waiting.set(id, resolve);
      return promise.finally(() => {
        clearTimeout(timer);
        waiting.delete(id);
      });
    },
  };
  return supervision;
}
