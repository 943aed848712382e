/** The event stream and result object of a run, as headless clients read them. */
import { randomUUID } from "node:crypto";
import type { RunResult } from "../../commands/handlers/runs.ts";
import { EXIT } from "../../core/stops.ts";
import type { JournalEntry } from "../../store/database.ts";
import { printJson } from "./output.ts";

export interface Event {
  type: string;
  [field: string]: unknown;
}

interface Usage {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
  cost: { total: number };
}

export class EventStream {
  private readonly isShown: (type: string) => boolean;
  private readonly runId = randomUUID();
  private readonly startedAt = performance.now();
  private events = 0;
  private toolCalls = 0;
  private cost = 0;

  /** With `streams` false, events are only counted. */
  constructor(streams: boolean, only: string | undefined) {
    const wanted = only?.split(",").map((type) => type.trim());
    this.isShown = (type) => streams && (wanted?.includes(type) ?? true);
  }

  readonly emit = (event: Event): void => {
    this.events++;
    if (event.type === "tool_execution_start") this.toolCalls++;
    if (this.isShown(event.type)) printJson(event);
    const usage = event.type === "message_end" ? (event.message as { usage?: Usage }).usage : undefined;
    if (!usage) return;
    const { input, output, cacheRead, cacheWrite } = usage;
    this.cost += usage.cost.total;
    this.emit({
      type: "cost_update",
      runId: this.runId,
      unitId: event.unitId,
      turnCost: usage.cost.total,
      cumulativeCost: this.cost,
      tokens: { input, output, cacheRead, cacheWrite },
    });
  };

  private notify(message: string, fields: object = {}): void {
    this.emit({
      type: "extension_ui_request",
      id: randomUUID(),
      method: "notify",
      message,
      notifyType: "info",
      ...fields,
    });
  }

  readonly journal = ({ event, unitId, text = "" }: JournalEntry): void => {
    this.notify(text, { event, unitId: unitId ?? undefined, ...(event === "warning" && { notifyType: "warning" }) });
  };

  /** Emits the closing events, and gives the result object. */
  finish({ exitCode, stop, account, spend, quick, message, data }: RunResult, isStep: boolean): object {
    const status =
      stop?.kind === "timeout"
        ? "timeout"
        : ({ [EXIT.done]: "success", [EXIT.blocked]: "blocked", [EXIT.cancelled]: "cancelled" }[exitCode] ?? "error");
    const reason = stop?.cause ?? (exitCode === EXIT.done ? undefined : message);
    const ending =
      stop?.kind === "paused"
        ? "paused"
        : `stopped: ${status === "blocked" ? "blocked: " : ""}${reason ?? account?.state ?? (spend ? "done" : "nothing to do")}`;
    this.notify(`${isStep ? "Step" : "Auto"}-mode ${ending}`);
    const completion = status === "cancelled" ? status : exitCode === EXIT.error ? "error" : "completed";
    this.emit({
      type: "execution_complete",
      runId: this.runId,
      status: completion,
      reason,
      stats: { toolCalls: this.toolCalls, cost: this.cost },
    });
    const { cost = 0, input = 0, output = 0, cacheRead = 0, cacheWrite = 0 } = spend ?? {};
    return {
      status,
      exitCode,
      sessionId: account?.id,
      duration: Math.round(performance.now() - this.startedAt),
      cost: {
        total: cost,
        input_tokens: input,
        output_tokens: output,
        cache_read_tokens: cacheRead,
        cache_write_tokens: cacheWrite,
      },
      toolCalls: this.toolCalls,
      events: this.events,
      ...quick,
      ...data,
      reason,
      nextAction: account?.next ?? stop?.command,
    };
  }
}
