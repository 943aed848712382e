import { clip, printable, table } from "../../core/text.ts";
import { projectAt } from "../../tools/place.ts";
import { readAgents } from "../../tools/subagents/definitions.ts";

const MAY = { read: "reads", run: "runs", write: "writes" };

export const subagent = {
  run: (_: unknown, { cwd }: { cwd: string }) => readAgents(projectAt(cwd).root),
  render({ agents, problems }: ReturnType<typeof readAgents>): string {
    const rows = agents.map(({ name, source, access, description }) => [
      name,
      source,
      MAY[access],
      clip(description, 90),
    ]);
    return printable([table(rows), ...problems].join("\n"));
  },
};
