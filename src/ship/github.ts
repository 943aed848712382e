/** The one way to GitHub's API. Whatever is written is scanned first. */
import type { Preferences } from "../config/settings/table.ts";
import { UserError } from "../core/stops.ts";
import { Git } from "../git/git.ts";
import type { Project } from "../git/project.ts";
import { ghJson } from "./gh.ts";
import { requireClean, type Scanner } from "./scan.ts";

const PAGE = 100;
const MOST_PAGES = 100;

export interface Sender extends Scanner {
  project: Project;
  preferences: Preferences;
  signal: AbortSignal;
}

/** An issue, pull request, comment or milestone, as far as gsd reads it. */
export interface Item {
  id: number;
  number: number;
  node_id: string;
  html_url: string;
  title: string;
  body: string | null;
  state: string;
}

export interface Pull extends Item {
  draft: boolean;
  merged_at: string | null;
  merge_commit_sha: string | null;
  head: { label: string; ref: string; sha: string };
  base: { ref: string };
  labels: { name: string }[];
}

const ADDRESS =
  /^remote\.(.+)\.url (?:\w+:\/\/)?(?:[^@/\n]+@)?(\w[\w.-]*)(?::\d+)?[:/]([\w.-]+\/[\w.-]+?)(?:\.git)?\/?$/gm;
const SSH_ALIAS = /^(ssh\.)?github(\.com)?([-_]\w[\w-]*)?$/;

/** The checkout's remotes that lead to an `owner/name` on some host, by their names. */
export async function hostedRemotes(root: string): Promise<Map<string, { host: string; repo: string }>> {
  const urls = (await new Git(root).maybe(["config", "--get-regexp", "^remote\\..*\\.url$"])) ?? "";
  // Of a remote's several addresses, git fetches from the first.
  const found = [...urls.matchAll(ADDRESS)].reverse();
  return new Map(
    found.map(([, name = "", host = "", repo = ""]) => [name, { host: host.replace(SSH_ALIAS, "github.com"), repo }]),
  );
}

export const ownerOf = (repo: string): string => repo.replace(/\/.*/, "");

export class GitHub {
  readonly sender: Sender;
  /** `owner/name`. */
  readonly repo: string;
  /** Who owns the branches that are pushed. */
  readonly pusher: string;
  /** Branches are pushed to another owner's copy of `repo`. */
  readonly isFork: boolean;
  /** `repo` is the one that the project's pull requests go to. */
  readonly isOfProject: boolean;
  private readonly host: string | undefined;

  private constructor(sender: Sender, repo: string, pushedTo?: { host: string; repo: string }) {
    this.sender = sender;
    this.repo = repo;
    this.pusher = ownerOf(pushedTo?.repo ?? repo);
    this.isFork = this.pusher.toLowerCase() !== ownerOf(repo).toLowerCase();
    this.isOfProject = repo.toLowerCase() === (sender.preferences["github.repo"] ?? pushedTo?.repo)?.toLowerCase();
    this.host = pushedTo?.host;
  }

  static async open(sender: Sender, named = sender.preferences["github.repo"]): Promise<GitHub> {
    const remote = sender.preferences["git.remote"];
    const pushedTo = (await hostedRemotes(sender.project.root)).get(remote);
    const repo = named ?? pushedTo?.repo;
    if (!repo) throw new UserError(`No remote ${remote} leads to GitHub. Add it, or set github.repo to owner/name.`);
    if (!/^\w[\w.-]*\/(?!\.+$)[\w.-]+$/.test(repo)) throw new UserError("Give the repository as owner/name.");
    return new GitHub(sender, repo, pushedTo);
  }

  /** A path with no leading slash is in the repository. */
  private call<Result>(method: string, path: string, input?: string): Promise<Result> {
    const { project, signal } = this.sender;
    const endpoint = path.startsWith("/") ? path.slice(1) : `repos/${this.repo}/${path}`;
    const flags = [...(this.host ? ["--hostname", this.host] : []), ...(input ? ["--input", "-"] : [])];
    return ghJson(["api", endpoint, "--method", method, ...flags], { cwd: project.root, signal, input });
  }

  get<Result = Item>(path: string): Promise<Result> {
    return this.call("GET", path);
  }

  async list<Result = Item>(path: string, query: Record<string, string> = {}, pages = MOST_PAGES): Promise<Result[]> {
    const all: Result[] = [];
    for (let page = 1; page <= pages && all.length === (page - 1) * PAGE; page++) {
      const search = new URLSearchParams({ ...query, per_page: String(PAGE), page: String(page) });
      all.push(...(await this.get<Result[]>(`${path}?${search}`)));
    }
    return all;
  }

  /** Every write comes through here. What is scanned is read back from the bytes that are sent. */
  async send<Result = Item>(method: string, path: string, data: object): Promise<Result> {
    const input = JSON.stringify(data);
    await requireClean(this.sender, { repo: this.repo, path, request: JSON.parse(input) });
    return this.call(method, path, input);
  }

  async graphql<Data>(query: string, variables: object = {}): Promise<Data> {
    return (await this.send<{ data: Data }>("POST", "/graphql", { query, variables })).data;
  }
}
