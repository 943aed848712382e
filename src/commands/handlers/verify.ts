import { EXIT } from "../../core/stops.ts";
import { clip, oneLine, table } from "../../core/text.ts";
import { verify as rerunProof } from "../../engine/verify.ts";
import { requireProject } from "../../git/project.ts";
import { countByStatus, describeCounts } from "../../report/layout.ts";
import { type Context, handler } from "../command.ts";

export const verify = handler({
  run: (_: unknown, { cwd, signal }: Context) => rerunProof(requireProject(cwd), signal),
  render({ ok, criteria, failures }) {
    const rows = criteria.map(({ milestoneId, id, text, status, checks, commit }) => [
      `${milestoneId}/${id} ${clip(text, 44)}`,
      status,
      clip(oneLine(checks.join("; ")), 44) || "-",
      commit?.slice(0, 7) ?? "-",
    ]);
    const passed = criteria.every(({ status }) => status === "imported")
      ? "No check fails, and nothing is proven yet"
      : "The proof holds";
    const verdict = `${ok ? passed : "The proof does not hold"}: ${describeCounts(countByStatus(criteria)) || "no criteria"}.`;
    return [table([["Criterion", "Status", "Check", "Commit"], ...rows]), ...failures, verdict].join("\n\n");
  },
  exitCode: ({ ok }) => (ok ? EXIT.done : EXIT.error),
});
