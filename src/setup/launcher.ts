import { join } from "node:path";
import { PACKAGE_DIR } from "../config/paths.ts";

/** The words that start this copy of gsd, whatever the PATH is. */
export const launcher = (): string[] => [process.execPath, join(PACKAGE_DIR, "bin/gsd.js")];
