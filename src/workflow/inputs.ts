/** What a workflow reads and its sessions could not: the store, GitHub, and a file of the user's. */
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { headOf, tidyId } from "../core/ids.ts";
import type { Milestone } from "../core/model.ts";
import { UserError } from "../core/stops.ts";
import type { Crew } from "../engine/crew.ts";
import { readSpec } from "../engine/spec.ts";
import { ghJson } from "../ship/gh.ts";
import { renderViews } from "../views/render.ts";
import type { Input, Workflow } from "./definition/model.ts";
import type { Values } from "./definition/params.ts";

const COMMON = "number,title,body,author,labels,createdAt,updatedAt,url";
const OF_PULLS = `${COMMON},isDraft,mergeable,reviewDecision,additions,deletions,changedFiles`;

export interface Request {
  workflow: Workflow;
  given: Values;
  cwd: string;
  /** What another of gsd's commands prints. */
  read(...words: string[]): Promise<string>;
}

export interface Gathered {
  files: Map<string, string>;
  /** The commit to look at, where it is not the user's own. */
  commit?: string;
  milestoneId?: string;
}

const gh = async ({ project, signal }: Crew, ...args: string[]): Promise<string> =>
  JSON.stringify(await ghJson(args, { cwd: project.root, signal }), null, 1);

/** The one named, or the newest. A run that changes the project can only build on delivered work. */
function milestoneFor({ store }: Crew, reference: string, changes: boolean): Milestone | undefined {
  const wanted = /^M\d/.test(tidyId(reference)) ? headOf(tidyId(reference)) : undefined;
  const heads = store.milestones.heads().filter(({ kind, status }) => kind === "spec" && status !== "discarded");
  const current =
    heads.find(({ status }) => status === "open" && !changes) ?? heads.findLast(({ status }) => status === "delivered");
  const head = wanted ? heads.find(({ id }) => id === wanted) : current;
  if (wanted && !head) throw new UserError(`There is no milestone ${wanted}. \`gsd read roadmap\` lists them.`);
  if (changes && head && head.status !== "delivered") {
    throw new UserError(
      `${head.id} is not delivered, so its work is not on your branch yet. Finish it with \`gsd auto\`.`,
    );
  }
  const milestone = head && store.milestones.get(head.id);
  const slice = /\bS\d+$/.exec(tidyId(reference))?.[0];
  if (slice && !milestone?.slices.some(({ id }) => id === slice)) {
    throw new UserError(`${head?.id ?? "This project"} has no slice ${slice}. \`gsd read roadmap\` lists them.`);
  }
  return milestone;
}

function describe(milestone: Milestone): string {
  const { id, title, status, origin, start, tip, commit, spec } = milestone;
  const range = `git diff ${(origin ?? start).slice(0, 12)} ${(commit ?? tip).slice(0, 12)}`;
  return `# ${id}: ${title}\n\nStatus: ${status}\nIts changes: \`${range}\`\n\n## Spec\n\n${spec}\n`;
}

export async function gather(crew: Crew, { workflow, given, cwd, read }: Request, changes: boolean): Promise<Gathered> {
  const gathered: Gathered = { files: new Map() };
  const add = (name: string, text: string): unknown => gathered.files.set(`inputs/${name}`, text);
  const milestone = (need?: "any" | "open"): void => {
    const found = milestoneFor(crew, given.milestone ?? given.slice ?? "", changes);
    if (need && (!found || (need === "open" && found.status !== "open")))
      throw new UserError(
        `${workflow.name} needs ${need === "open" ? "an open" : "a"} milestone, and has none. Plan one with \`gsd plan <spec>\`.`,
      );
    if (!found) return;
    Object.assign(gathered, { milestoneId: found.id, commit: found.status === "delivered" ? undefined : found.tip });
    add("milestone.md", describe(found));
    const views = [...renderViews(found)].map(([path, text]) => `<!-- ${path} -->\n${text}`);
    add("milestone-plan-and-proof.md", views.join("\n"));
  };
  const sources: Record<Input, () => unknown> = {
    milestone: () => milestone("any"),
    "milestone?": () => milestone(),
    "open-milestone": () => milestone("open"),
    status: async () =>
      add("status.txt", `${await read("status")}\n\n${await read("read", "roadmap")}\n\n${await read("questions")}`),
    backlog: async () => add("backlog.txt", await read("backlog", "list")),
    history: async () => add("history.txt", await read("logs", "--lines", "300")),
    issues: async () =>
      add("issues.json", await gh(crew, "issue", "list", "--limit", "100", "--json", `${COMMON},comments`)),
    pulls: async () =>
      add("pulls.json", await gh(crew, "pr", "list", "--limit", "100", "--json", `${OF_PULLS},statusCheckRollup`)),
    // These two take only what the user typed, never a default of the file's.
    file() {
      if (!given.file) return;
      const path = resolve(cwd, given.file);
      if (!existsSync(path)) throw new UserError(`There is no file ${given.file}. Give the path of a text file.`);
      add("file.md", readSpec(path, given.file));
    },
    async pull() {
      if (!given.pr) return;
      const number = /^(?:#|https:\S+\/pull\/)?(\d+)\/?$/.exec(given.pr)?.[1];
      if (!number) throw new UserError(`"${given.pr}" is not the number of a pull request. Give one such as 123.`);
      const fields = `${OF_PULLS},baseRefName,headRefOid`;
      const text = await gh(crew, "pr", "view", given.pr.replace("#", ""), "--json", fields);
      const head = `${/^[0-9a-f]+$/.exec(JSON.parse(text).headRefOid)?.[0]}^{commit}`;
      if (!(await crew.repository.resolve(head))) {
        await crew.repository.attempt(["fetch", "-q", "--no-write-fetch-head", "origin", `pull/${number}/head`]);
      }
      gathered.commit = await crew.repository.resolve(head);
      if (!gathered.commit)
        throw new UserError(
          `Pull request ${number} could not be fetched from origin. Fetch its commits, and try again.`,
        );
      add("pull.json", text);
    },
  };
  for (const input of workflow.inputs ?? []) await sources[input]();
  return gathered;
}
