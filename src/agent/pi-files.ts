/** The user's own settings, logins and models, as Pi keeps them. */
import { join } from "node:path";
import { ModelRuntime, SettingsManager } from "@earendil-works/pi-coding-agent";
import { agentDir } from "../config/paths.ts";
import { UserError } from "../core/stops.ts";
import "./pi-setup.ts";

export const userSettings = (): SettingsManager =>
  SettingsManager.create(agentDir(), agentDir(), { projectTrusted: false });

export async function openRuntime(catalogBaseUrl?: string): Promise<ModelRuntime> {
  const [authPath, modelsPath] = [join(agentDir(), "auth.json"), join(agentDir(), "models.json")];
  const runtime = await ModelRuntime.create({ authPath, modelsPath, catalogBaseUrl });
  const broken = runtime.getError();
  if (broken?.includes("models.json")) throw new UserError(`${broken}\nCorrect that file.`);
  return runtime;
}
