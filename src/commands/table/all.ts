/** Every command, once. The command line, headless mode, help and the reference page all come from here. */

import type { Command } from "../command.ts";
import { AGENTS } from "./agents.ts";
import { BUILD } from "./build.ts";
import { DECIDE } from "./decide.ts";
import { FILES } from "./files.ts";
import { FLEET } from "./fleet.ts";
import { KNOWLEDGE } from "./knowledge.ts";
import { MACHINE } from "./machine.ts";
import { MAINTAIN } from "./maintain.ts";
import { SETTINGS_COMMANDS } from "./settings.ts";
import { SHIP } from "./ship.ts";
import { STEER } from "./steer.ts";
import { TODO } from "./todo.ts";
import { TOOLS } from "./tools.ts";
import { WATCH } from "./watch.ts";
import { WEB } from "./web.ts";
import { SECOND_NAMES, WORKFLOWS } from "./workflows.ts";

export const COMMANDS: Command[] = [
  ...BUILD,
  ...WATCH,
  ...STEER,
  ...DECIDE,
  ...SHIP,
  ...FILES,
  ...FLEET,
  ...TODO,
  ...KNOWLEDGE,
  ...TOOLS,
  ...AGENTS,
  ...WORKFLOWS,
  ...MACHINE,
  ...SETTINGS_COMMANDS,
  ...MAINTAIN,
  ...WEB,
].map((entry) =>
  SECOND_NAMES[entry.name]
    ? { ...entry, aliases: [entry.aliases ?? [], SECOND_NAMES[entry.name] ?? []].flat() }
    : entry,
);

export const findCommand = (name: string): Command | undefined =>
  COMMANDS.find((candidate) => candidate.name === name || candidate.aliases?.includes(name));
