import { join } from "node:path";
import type { Attempt } from "./attempts.ts";

export const transcriptFile = (stateDir: string, { id, unitId }: Pick<Attempt, "id" | "unitId">): string =>
  join(stateDir, "transcripts", `${unitId.replaceAll("/", "-")}.${id}.jsonl`);
