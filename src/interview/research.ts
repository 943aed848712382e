/** The four notes of a deep start, each from a session of its own, side by side. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { quoted } from "../agent/briefs/material.ts";
import { WRITER } from "../agent/roles.ts";
import { unitKey } from "../core/ids.ts";
import type { Milestone } from "../core/model.ts";
import { Halt } from "../core/stops.ts";
import type { Crew } from "../engine/crew.ts";
import { runErrand } from "../engine/errand.ts";
import { editDocument, RESEARCH_DIR } from "../engine/project-documents.ts";
import { say } from "./prompts.ts";

const TOPICS = ["stack", "features", "architecture", "pitfalls"] as const;

const RESEARCHER: typeof WRITER = {
  ...WRITER,
  name: "researcher",
  access: "read",
  system: (instructions) => say("talk/researcher", { instructions }),
};

/** Writes the notes that are missing, and gives the paths of all four. */
export async function researchProject(crew: Crew, { id, spec }: Milestone, command: string): Promise<string[]> {
  const { project, store } = crew;
  const research = async (topic: (typeof TOPICS)[number]): Promise<string> => {
    const path = `${RESEARCH_DIR}/${topic.toUpperCase()}.md`;
    if (existsSync(join(project.root, path))) return path;
    const unit = { type: "research-project", id: `research/${id}-${topic}` };
    const end = await runErrand(crew, {
      unit,
      title: `Researching: ${topic}`,
      role: RESEARCHER,
      stage: "research",
      cwd: project.root,
      brief: () => say("job-research", { unit: unitKey(unit), spec: quoted(spec), topic: say(`research-${topic}`) }),
      endings: {
        submit_document: async ({ markdown }) => void (await editDocument(crew, path, () => `${markdown.trim()}\n`)),
      },
    });
    if (end.kind === "failed") throw new Halt("attempts", `The research on ${topic} failed. ${end.reason}`, command);
    if (end.kind === "yielded") throw new Halt("cancelled", "Stopped. The interview is kept.", command);
    store.attempts.close(unit, "accepted");
    return path;
  };
  const notes = TOPICS.map(research);
  await Promise.allSettled(notes);
  return Promise.all(notes);
}
