import { hash } from "node:crypto";
import { existsSync, readlinkSync } from "node:fs";
import { gsdHome } from "../config/paths.ts";

const SPACE = "/proc/self/ns/pid";

/** With a process id after it, this marks a session's commands. It differs by `GSD_HOME` and by container. */
export const ownerMark = (): string =>
  `${hash("sha256", gsdHome() + (existsSync(SPACE) ? readlinkSync(SPACE) : "")).slice(0, 16)}:`;
