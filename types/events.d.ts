/** The engine's events, as shell hooks read them on standard input and as extensions receive them. */

interface Unit {
  /** Such as `execute-task`. */
  unitType: string;
  /** Such as `M001/S01/T02`. */
  unitId: string;
}

interface ToolCall extends Partial<Unit> {
  toolCallId: string;
  toolName: string;
  input: unknown;
}

interface Payloads {
  SessionStart: object;
  SessionEnd: object;
  /** A run, or the chat's reply, is over. */
  Stop: { reason: string };
  Blocked: { reason: string; command: string };
  Notification: { kind: "question" | "attention"; message: string; unitId?: string };
  /** Each line of the journal. */
  Progress: { event: string; message: string; unitId?: string };
  PreMilestone: { milestoneId: string };
  PostMilestone: { milestoneId: string };
  PreUnit: Unit;
  PostUnit: Unit & { status: "accepted" | "failed" | "withdrawn"; cost: number };
  PreToolUse: ToolCall;
  PostToolUse: ToolCall & { content: unknown; isError: boolean; details?: unknown };
  PreVerify: Unit;
  PostVerify: Unit & { passed: boolean; failures: string[] };
  PreCommit: { message: string; files: string[]; author: string };
  PostCommit: { sha: string; message: string; files: string[] };
  PrePush: { remote: string; branch: string };
  PostPush: { remote: string; branch: string };
  PrePr: { branch: string; targetBranch: string; title: string; body: string };
  PostPr: { url: string; branch: string; targetBranch: string };
  BudgetThreshold: { fraction: number; spent: number; limit: number; currency: "USD" };
  UserPromptSubmit: { text: string; source: string };
  PreCompact: { branchEntries: number };
  PostCompact: { fromExtension: boolean };
}

/** `cwd` is the worktree that the event is about, or else the user's checkout. */
export type GsdEvents = { [Name in keyof Payloads]: Payloads[Name] & { cwd: string } };

/** What `pi.events` is to an extension that follows the engine. A handler that returns a promise is waited for. */
export interface GsdBus {
  on<Name extends keyof GsdEvents>(channel: `gsd:${Name}`, handler: (event: GsdEvents[Name]) => unknown): () => void;
}
