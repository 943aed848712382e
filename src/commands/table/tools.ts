import type { Command } from "../command.ts";

export const TOOLS: Command[] = [];
