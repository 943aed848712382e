import { hostname } from "node:os";
import { UserError } from "../../core/stops.ts";
import { requireFreeClone, serve } from "../../fleet/worker.ts";
import { handler } from "../command.ts";
import { errand, type ModelArgs } from "../errand.ts";
import { type RunResult, renderRun } from "./runs.ts";

export const worker = handler<ModelArgs & { jobs?: number; name?: string }, RunResult>({
  run(args, context) {
    const { fleet: url } = context;
    if (!url) throw new UserError("A worker needs its fleet: `gsd worker --fleet <postgres-url>`, or GSD_FLEET_URL.");
    requireFreeClone(context.cwd);
    return errand(context, args, {}, async (crew) => {
      await serve(crew, url, { name: args.name ?? hostname(), jobs: args.jobs ?? 4 }, context.hooks.onAimed);
      return { message: "The worker has left the fleet." };
    });
  },
  render: renderRun,
  exitCode: ({ exitCode }) => exitCode,
});
