import type { Host } from "../agent/toolbox.ts";
import { refusalOf } from "../agent/tools.ts";
import { locate } from "../guard/paths.ts";

/** Where a path leads. Throws if the file tools would refuse it. */
export function permitted(host: Host, path: string, use: "read" | "write"): string {
  const refusal = refusalOf(host, path, use === "write");
  if (refusal) throw new Error(refusal);
  return locate(path, host.cwd);
}
