/** The interview that starts a project or a milestone. */

import { existsSync } from "node:fs";
import { join } from "node:path";
import Type from "typebox";
import { quoted } from "../agent/briefs/material.ts";
import { bullets } from "../agent/prompts.ts";
import type { ExtraTool } from "../agent/runner.ts";
import { replaceFile } from "../config/edit.ts";
import type { Dialogs } from "../core/dialog.ts";
import { unitKey } from "../core/ids.ts";
import { isUnfinished } from "../core/queue.ts";
import { UserError } from "../core/stops.ts";
import { oneLine } from "../core/text.ts";
import type { Crew } from "../engine/crew.ts";
import type { Asker } from "../engine/loop.ts";
import { editDocument, PROJECT_FILE, REQUIREMENTS_FILE } from "../engine/project-documents.ts";
import { checkSpec, withSpec } from "../engine/spec.ts";
import { placeOrder } from "../engine/start.ts";
import type { Store } from "../store/store.ts";
import { milestoneView } from "../views/document.ts";
import { NO_REQUIREMENTS, withCodeContext, withMilestoneListed, withRequirement } from "./documents.ts";
import { collectSecrets, SECURE_ENV_COLLECT } from "./env-secrets.ts";
import { say } from "./prompts.ts";
import { researchProject } from "./research.ts";
import { scout } from "./scout.ts";
import { converse, endTalk, unfinishedSubject } from "./talk.ts";

const NEW_MILESTONE = "discuss-project";
/** The milestone of an interview that has only its research left. */
const MADE_FACT = "interview made";

/** The interview whose milestone exists. Once that is finished, there is nothing to go on with. */
function madeIn(store: Store): { id: string; idea: string } | undefined {
  const made = store.fact<{ id: string; idea: string } | null>(MADE_FACT);
  return made && isUnfinished(store.milestones.get(made.id)) ? made : undefined;
}

/** What the interview that was left is about. */
export const leftIdea = (store: Store): string | undefined =>
  unfinishedSubject(store, NEW_MILESTONE) ?? madeIn(store)?.idea;

interface Start {
  idea: string;
  command: "new-project" | "new-milestone";
}

export function forgetInterview(store: Store): void {
  endTalk(store, NEW_MILESTONE);
  store.setFact(MADE_FACT, null);
}

/** How the user is reached. */
export interface Listener {
  ask: Asker | undefined;
  dialog: Dialogs;
}

const STATUSES = { now: "active", later: "deferred", never: "out-of-scope" };
const requirement = Type.Object({
  title: Type.String(),
  description: Type.String(),
  when: Type.Unsafe<keyof typeof STATUSES>({ type: "string", enum: Object.keys(STATUSES) }),
});

const ending = {
  name: "submit_spec",
  description: say("tool-submit_spec"),
  schema: Type.Object({
    spec: Type.String(),
    code_context: Type.Optional(Type.String()),
    project: Type.Optional(Type.String()),
    requirements: Type.Optional(Type.Array(requirement)),
  }),
};

export const secretsTool = ({ project, secrets }: Crew, dialog: Dialogs): ExtraTool => ({
  ...SECURE_ENV_COLLECT,
  run: (args) => collectSecrets(project.root, secrets, dialog, args as never),
});

/** Holds the conversation, writes its documents and gives the new milestone. */
async function specify(crew: Crew, { ask, dialog }: Listener, { idea, command }: Start): Promise<string> {
  const { store, project } = crew;
  const needsProject = !existsSync(join(project.root, PROJECT_FILE));
  const queue = store.milestones.heads().slice(-20);
  const given = await converse(crew, ask, {
    type: NEW_MILESTONE,
    subject: idea,
    command: `gsd ${command}`,
    title: "Studying the project",
    persona: "interviewer",
    ending,
    tools: [secretsTool(crew, dialog)],
    brief: async (unit) =>
      say("job-interview", {
        scouting: await scout(crew, idea),
        unit: unitKey(unit),
        idea: quoted(idea),
        needsProject,
        isProject: command === "new-project",
        queue: bullets(queue.map(({ id, title, status }) => `${id} ${title} (${status})`)),
      }),
    check({ spec, code_context, project: about }) {
      checkSpec("The spec", withCodeContext(spec, code_context));
      if (needsProject && !about?.trim()) throw new UserError("The project has no description yet. Give `project`.");
    },
  });

  const text = checkSpec("The spec", withCodeContext(given.spec, given.code_context));
  const made = store.milestones
    .heads()
    .find(({ id, status }) => status === "open" && store.milestones.get(id).spec === text);
  const id = made?.id ?? (await placeOrder(crew, { kind: "text", text }));
  const source = milestoneView(id, "CONTEXT");
  if (!existsSync(join(project.root, source))) replaceFile(join(project.root, source), `${text}\n`);
  await editDocument(crew, PROJECT_FILE, (old) =>
    withMilestoneListed(old ?? given.project ?? "# Project", store.milestones.get(id)),
  );
  await editDocument(crew, REQUIREMENTS_FILE, (old = NO_REQUIREMENTS) =>
    (given.requirements ?? []).reduce((all, { title, description, when }) => {
      const fields = { status: STATUSES[when], description, source: "interview", owner: when === "now" ? id : "none" };
      return all.includes(` — ${oneLine(title)}\n`) ? all : withRequirement(all, title, fields);
    }, old),
  );
  store.milestones.update(id, { event: "interviewed" }, (current) => {
    endTalk(store, NEW_MILESTONE);
    store.setFact(MADE_FACT, { id, idea });
    return withSpec({ ...crew, earlier: [] }, { ...current, source }, text).milestone;
  });
  return id;
}

/** Gives the new milestone and the files that were written. */
export async function interview(
  crew: Crew,
  listener: Listener,
  start: Start,
  isDeep: boolean,
): Promise<{ id: string; files: string[] }> {
  const { store } = crew;
  const made = madeIn(store);
  const milestone = store.milestones.get(made?.idea === start.idea ? made.id : await specify(crew, listener, start));
  const notes = isDeep ? await researchProject(crew, milestone, `gsd ${start.command} --deep`) : [];
  store.setFact(MADE_FACT, null);
  return { id: milestone.id, files: [milestone.source, PROJECT_FILE, REQUIREMENTS_FILE, ...notes] };
}
