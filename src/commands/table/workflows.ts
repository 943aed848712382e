import type { Command } from "../command.ts";

export const WORKFLOWS: Command[] = [];
