import type { Attempt } from "../store/attempts.ts";
import { quoted } from "./briefs/material.ts";
import type { PiRunner } from "./pi-runner.ts";
import { rulesText } from "./recall.ts";
import { type Library, loadLibrary, suggestionsIn } from "./skills/library.ts";
import { skillDirections } from "./skills/offer.ts";

const libraries = new WeakMap<PiRunner, Promise<Library>>();

/** Reads a run's skills, and tells the user what is amiss with them and with the models. */
async function openLibrary({ services, models }: PiRunner): Promise<Library> {
  const { project, preferences, bare, store } = services;
  const library = await loadLibrary({ root: project.root, preferences, bare });
  for (const text of [...models.warnings, ...library.problems]) store.note({ event: "warning", text });
  for (const { name, sign } of preferences.skill_discovery !== "off" ? suggestionsIn(library, preferences) : []) {
    const text = `This project uses ${sign}, so the skill ${name} may help: gsd skills install ${name}`;
    if (!store.fact(`suggested ${name}`)) store.setFact(`suggested ${name}`, true, { event: "notice", text });
  }
  return library;
}

/** Puts before a brief what holds for every unit: the skills that always apply, and the project's rules. */
export async function withPreface(runner: PiRunner, attempt: Attempt, brief: string): Promise<string> {
  const { store, preferences, commands } = runner.services;
  const library = libraries.get(runner) ?? openLibrary(runner);
  libraries.set(runner, library);
  const { text, used } = skillDirections(await library, preferences, commands.logsDir);
  for (const name of used) store.skillUses.add(name, attempt.id);
  // What is particular to a unit follows the line that names it.
  const about = brief.slice(Math.max(0, brief.search(/^Unit: /m)));
  return [quoted(text), rulesText(store, about), brief].filter(Boolean).join("\n\n");
}
