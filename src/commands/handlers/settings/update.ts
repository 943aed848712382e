import { UserError } from "../../../core/stops.ts";
import { listed, plural } from "../../../core/text.ts";
import { updateCopy } from "../../../setup/update.ts";
import { saying } from "../../shown.ts";

async function updateModels(): Promise<string> {
  const accounts = await (await import("../../../agent/accounts.ts")).Accounts.open();
  const failures = await accounts.refreshCatalogue();
  if (failures.length > 0)
    throw new UserError(`The old list of models is kept, as a new one could not be had: ${listed(failures, 3)}`);
  return `The models and prices are up to date. You can call ${plural(accounts.models().length, "model")}.`;
}

export const update = saying(async ({ models, from }: { models?: boolean; from?: string }, context) => {
  if (models) return updateModels();
  const commit = await updateCopy(from, context);
  return commit
    ? `Updated to ${commit.slice(0, 7)}. Start gsd again to use it; \`gsd changelog\` says what is new.`
    : "gsd is up to date.";
});
