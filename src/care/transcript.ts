import { readText } from "../config/paths.ts";
import { UserError } from "../core/stops.ts";
import { indent } from "../core/text.ts";
import type { Attempt } from "../store/attempts.ts";
import { transcriptFile } from "../store/transcripts.ts";

interface Part {
  type: string;
  text?: string;
  name?: string;
  arguments?: Record<string, unknown>;
}

/** A call's command or path follows its name, and each other argument has lines of its own. */
function callText({ name, arguments: { command, path, ...rest } = {} }: Part): string {
  const lines = Object.entries(rest).map(
    ([key, value]) => `${key}: ${typeof value === "string" ? value : JSON.stringify(value)}`,
  );
  return [[name, command, path].filter(Boolean).join(" "), ...lines.map((line) => indent(line.trimEnd()))].join("\n");
}

const textOf = (part: Part): string[] => (part.type === "toolCall" ? [callText(part)] : part.text ? [part.text] : []);

interface Message {
  role: string;
  content: string | Part[];
}

const plain = ({ content }: Message): string =>
  typeof content === "string" ? content : content.flatMap(textOf).join("\n");

const messagesOf = (stateDir: string, attempt: Attempt): Message[] | undefined =>
  readText(transcriptFile(stateDir, attempt))
    ?.split("\n")
    .slice(0, -1)
    .flatMap((line) => JSON.parse(line).message ?? []);

/** An attempt's messages as plain text. */
export function readTranscript(stateDir: string, attempt: Attempt): { role: string; text: string }[] {
  const messages = messagesOf(stateDir, attempt);
  if (!messages) {
    throw new UserError(`The transcript of ${attempt.unitId} has been cleaned up, or its session never began.`);
  }
  return messages.map((message) => ({ role: message.role, text: plain(message) }));
}
