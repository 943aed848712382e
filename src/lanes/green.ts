import { unique } from "../core/text.ts";
import { ghJson } from "../ship/gh.ts";
import type { Board } from "./board.ts";

interface PullRequest {
  title: string;
  url: string;
  headRefName: string;
  headRefOid: string;
  isDraft: boolean;
  /** A check run has a `conclusion`, and a commit status a `state`. */
  statusCheckRollup: { conclusion?: string; state?: string }[] | null;
}

const FIELDS = "title,url,headRefName,headRefOid,isDraft,statusCheckRollup";

function isGreen({ isDraft, statusCheckRollup }: PullRequest): boolean {
  const results = (statusCheckRollup ?? []).map(({ conclusion, state }) => conclusion ?? state ?? "");
  return (
    !isDraft && results.includes("SUCCESS") && results.every((result) => /^(SUCCESS|SKIPPED|NEUTRAL)$/.test(result))
  );
}

/** The open pull requests of the lanes' repositories whose checks have passed. A new commit gives a new `key`. */
export async function greenPullRequests(board: Board, signal: AbortSignal) {
  const lanes = board.open();
  const lists = unique(lanes.flatMap(({ repo }) => repo ?? [])).map(async (cwd) => {
    const all = await ghJson<PullRequest[]>(["pr", "list", "--limit", "200", "--json", FIELDS], { cwd, signal });
    return all.filter(isGreen).map(({ title, url, headRefName, headRefOid }) => {
      const lane = lanes.find(({ repo, branch }) => repo === cwd && branch === headRefName)?.id;
      return { url, title, lane, key: `${url}@${headRefOid}` };
    });
  });
  return (await Promise.all(lists)).flat();
}
