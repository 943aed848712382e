import { setPreference } from "../../../config/edit.ts";
import { loadPreferences } from "../../../config/preferences.ts";
import type { Rating } from "../../../core/routing.ts";
import { UserError } from "../../../core/stops.ts";
import { table } from "../../../core/text.ts";
import { findProject, requireProject } from "../../../git/project.ts";
import { openStore } from "../../open-store.ts";
import { saying, showing, shown } from "../../shown.ts";

const LOG_IN = "Run `gsd` and type /login, or set that provider's API key in the environment.";

export const profile = showing(async ({ name = "list", project }: { name?: string; project?: boolean }, { cwd }) => {
  const [{ Models }, { Catalog }] = await Promise.all([
    import("../../../agent/models.ts"),
    import("../../../agent/routing/catalog.ts"),
  ]);
  const root = findProject(cwd)?.root ?? cwd;
  const catalog = await Catalog.load(loadPreferences(root).values);
  const recommended = catalog.profile("auto")?.name;
  const notes: string[] = [];
  if (name !== "list") {
    const chosen = name === "off" ? undefined : catalog.profile(name);
    if (name === "auto" && !chosen) throw new UserError(`No profile has all of its logins. ${LOG_IN}`);
    if (chosen?.missing.length) throw new UserError(`${name} needs ${chosen.missing.join(" and ")}. ${LOG_IN}`);
    const file = setPreference(project ? { root: requireProject(cwd).root } : "global", "profile", chosen?.name);
    const inForce = loadPreferences(root).values.profile;
    notes.push(`${chosen ? `Switched to ${chosen.name}` : "Removed the profile"} in ${file}.`);
    if (inForce !== chosen?.name)
      notes.push(`Here, ${project ? "the global" : "the project's"} profile ${inForce} applies.`);
  }
  const { values } = loadPreferences(root);
  const models = catalog.usable.length > 0 ? await Models.load(values, {}) : undefined;
  const active = values.profile === "auto" ? recommended : values.profile;
  const profiles = catalog.profiles().map(({ name: own, summary, missing }) => ({ name: own, summary, missing }));
  const stages = [...(models?.stages ?? [])].map(([stage, { source, routes }]) => {
    return { stage, model: routes[0].name, thinking: routes[0].thinking, source };
  });
  notes.push(...(models?.warnings ?? [`No model is set up. ${LOG_IN}`]));
  const rows = profiles.map(({ name: own, summary, missing }) => [
    `${own === active ? "*" : " "} ${own}`,
    summary,
    missing.length > 0 ? `needs ${missing.join(" and ")}` : own === recommended ? "ready, recommended" : "ready",
  ]);
  const seats = stages.map(({ stage, model, thinking, source }) => [`  ${stage}`, model, thinking, `from ${source}`]);
  const text = [table(rows), table(seats), notes.join("\n")].filter(Boolean).join("\n\n");
  return shown({ active, recommended, profiles, stages, notes }, text);
});

export const rate = saying(async ({ rating }: { rating: Rating | "reset" }, { cwd }) => {
  const { routings } = (await openStore(cwd)).store;
  if (rating === "reset") {
    routings.reset();
    return "Routing has forgotten all outcomes and ratings.";
  }
  const rated = routings.rate(rating);
  if (!rated)
    throw new UserError("No task has been routed here yet. Turn routing on with `dynamic_routing: { enabled: true }`.");
  const verdict = { over: "more than it needed", ok: "right", under: "too weak" }[rating];
  return `Noted: for ${rated.unitId}, ${rated.model} (${rated.tier} tier) was ${verdict}.`;
});
