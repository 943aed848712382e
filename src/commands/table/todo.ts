import type { Command } from "../command.ts";

export const TODO: Command[] = [];
