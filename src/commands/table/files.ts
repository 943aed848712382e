import type { Command } from "../command.ts";

export const FILES: Command[] = [];
