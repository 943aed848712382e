import { createHash } from "node:crypto";
import { existsSync, readlinkSync } from "node:fs";
import { gsdHome } from "../config/paths.ts";

const SPACE = "/proc/self/ns/pid";

/** With a process id after it, this marks a session's commands. It differs by `GSD_HOME` and by container. */
export const ownerMark = (): string =>
  `${createHash("sha256")
    .update(gsdHome() + (existsSync(SPACE) ? readlinkSync(SPACE) : ""))
    .digest("hex")
    .slice(0, 16)}:`;
