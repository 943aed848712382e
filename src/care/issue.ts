/** Reports a fault of gsd to its makers, with what `gsd forensics` found. */
import { UserError } from "../core/stops.ts";
import { fenced, indent, oneLine, printable, table, unique } from "../core/text.ts";
import { origin } from "../setup/update.ts";
import { GitHub, type Item, type Sender } from "../ship/github.ts";
import { publish } from "../ship/publish.ts";
import { cleanerOf, requireClean } from "../ship/scan.ts";

/** GitHub's search takes five operators. */
const MOST_TERMS = 6;
/** Below GitHub's limit for an issue's text. */
const MOST_CHARS = 60_000;
const FILLER = /^(the|and|for|not|with|when|after|from|that|does|was|are|gsd)$/;

export interface Wish {
  title: string;
  /** As `owner/name`. Unset: where this copy of gsd came from. */
  repo?: string;
  /** File it although there are others like it. */
  anyway?: boolean;
}

const wordsOf = (title: string): string[] =>
  unique(title.toLowerCase().match(/[\p{L}\p{N}]{3,30}/gu) ?? []).filter((word) => !FILLER.test(word));

/** Issues and pull requests, open or closed, whose titles have half the words of this one. */
async function findAlike(github: GitHub, title: string): Promise<Item[]> {
  const words = wordsOf(title);
  if (words.length === 0) return [];
  const terms = words.toSorted((a, b) => b.length - a.length).slice(0, MOST_TERMS);
  const found: Item[] = [];
  for (const kind of ["issue", "pull-request"]) {
    const query = new URLSearchParams({ q: `repo:${github.repo} is:${kind} in:title ${terms.join(" OR ")}` });
    found.push(...(await github.get<{ items: Item[] }>(`/search/issues?${query}`)).items);
  }
  return found.filter((item) => 2 * words.filter((word) => wordsOf(item.title).includes(word)).length >= words.length);
}

/** Gives the issue's address. Nothing is written before `confirm` has returned. */
export async function fileIssue(
  sender: Sender,
  { title, repo = /github\.com[:/](.+?)(?:\.git)?$/.exec(origin().url ?? "")?.[1], anyway }: Wish,
  findings: string,
  confirm: (effect: string) => Promise<void>,
): Promise<string> {
  if (!title.trim()) throw new UserError('Say what went wrong: gsd forensics --issue "The run hangs at delivery"');
  if (!repo) throw new UserError("This copy of gsd did not come from GitHub. Name the repository: --repo owner/name");
  const system = `gsd ${origin().commit?.slice(0, 7) ?? "of unknown origin"}, Node ${process.version}, ${process.platform}`;
  const request = {
    title: oneLine(title),
    body: `${system}\n\n${fenced(cleanerOf(sender)(findings).slice(0, MOST_CHARS))}`,
  };
  await requireClean(sender, request);
  // The project's own remote says nothing of where gsd's issues are.
  const github = await GitHub.open({ ...sender, preferences: { ...sender.preferences, "git.remote": "" } }, repo);
  const alike = sender.preferences.forensics_dedup && !anyway ? await findAlike(github, title) : [];
  if (alike.length > 0) {
    const rows = alike.slice(0, 10).map((item) => [item.html_url, item.state, item.title]);
    throw new UserError(
      `Nothing was filed, as ${repo} has these already:\n${indent(printable(table(rows)))}\nIf yours is another fault, add --anyway.`,
    );
  }
  await confirm(
    `This files an issue in ${repo}, for all to see who can see that:\n${indent(`${request.title}\n\n${request.body}`)}`,
  );
  return (await publish(github, { kind: "issue-create", ...request, again: anyway })).url;
}
