import { readText } from "../config/paths.ts";

export interface PastCommand {
  command: string;
  output: string;
  failed: boolean;
}

interface Logged {
  toolCallId?: string;
  isError?: boolean;
  content?: string | { id?: string; text?: string; arguments?: { command?: string } }[];
}

/** The commands of one transcript, newest first. A line that a crash cut short has no line end yet. */
export function commandsIn(transcript: string): PastCommand[] {
  const commands = new Map<string | undefined, string>();
  const found: PastCommand[] = [];
  for (const line of (readText(transcript) ?? "").split("\n").slice(0, -1)) {
    const { content, toolCallId, isError = false }: Logged = JSON.parse(line).message ?? {};
    const parts = Array.isArray(content) ? content : [];
    for (const part of parts) if (part.arguments?.command) commands.set(part.id, String(part.arguments.command));
    const command = toolCallId && commands.get(toolCallId);
    if (command) found.push({ command, output: parts.map(({ text }) => text).join("\n"), failed: isError });
  }
  return found.reverse();
}
