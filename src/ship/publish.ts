/** The one way out to GitHub. */
import type { Preferences } from "../config/settings/table.ts";
import { KINDS, type Request } from "../core/publishing.ts";
import { UserError } from "../core/stops.ts";
import { Git } from "../git/git.ts";
import { gh } from "./gh.ts";
import { requireClean, type Scanner } from "./scan.ts";

const PAGE = 100;
const MOST_PAGES = 100;

export interface Sender extends Scanner {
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
  state: "open" | "closed";
}

const ADDRESS = /^(?:\w+:\/\/)?(?:[^@/]+@)?(\w[\w.-]*)(?::\d+)?[:/]([\w.-]+)\/([\w.-]+?)(?:\.git)?\/?$/;
const SSH_ALIAS = /^(ssh\.)?github(\.com)?([-_]\w[\w-]*)?$/;

export class GitHub {
  readonly sender: Sender;
  /** `owner/name`. */
  readonly repo: string;
  /** Who owns the branches that are pushed. In a fork, that is not the owner of `repo`. */
  readonly pusher: string;
  private readonly host: string | undefined;

  private constructor(sender: Sender, repo: string, pusher: string, host: string | undefined) {
    this.sender = sender;
    this.repo = repo;
    this.pusher = pusher;
    this.host = host;
  }

  static async open(sender: Sender, named = sender.preferences["github.repo"]): Promise<GitHub> {
    const remote = sender.preferences["git.remote"];
    const url = await new Git(sender.project.root).maybe(["config", "--get", `remote.${remote}.url`]);
    const [, host, owner, name] = ADDRESS.exec(url ?? "") ?? [];
    const repo = named ?? (owner && `${owner}/${name}`);
    if (!repo) throw new UserError(`No remote ${remote} leads to GitHub. Add it, or set github.repo to owner/name.`);
    if (!/^\w[\w.-]*\/(?!\.+$)[\w.-]+$/.test(repo)) throw new UserError("Give the repository as owner/name.");
    return new GitHub(sender, repo, owner ?? repo.replace(/\/.*/, ""), host?.replace(SSH_ALIAS, "github.com"));
  }

  /** A path with no leading slash is in the repository. */
  private async call<Result>(method: string, path: string, input?: string): Promise<Result> {
    const { project, signal } = this.sender;
    const endpoint = path.startsWith("/") ? path.slice(1) : `repos/${this.repo}/${path}`;
    const flags = [...(this.host ? ["--hostname", this.host] : []), ...(input ? ["--input", "-"] : [])];
    const answer = await gh(["api", endpoint, "--method", method, ...flags], { cwd: project.root, signal, input });
    return JSON.parse(answer || "{}");
  }

  get<Result = Item>(path: string): Promise<Result> {
    return this.call("GET", path);
  }

  async list<Result = Item>(path: string, query: Record<string, string> = {}): Promise<Result[]> {
    const all: Result[] = [];
    for (let page = 1; page <= MOST_PAGES && all.length === (page - 1) * PAGE; page++) {
      const search = new URLSearchParams({ ...query, per_page: String(PAGE), page: String(page) });
      all.push(...(await this.get<Result[]>(`${path}?${search}`)));
    }
    return all;
  }

  /** Every write comes through here. What is scanned is read back from the bytes that are sent. */
  async send<Result = Item>(method: string, path: string, data: object): Promise<Result> {
    const input = JSON.stringify(data);
    await requireClean(this.sender, { repo: this.repo, path, ...JSON.parse(input) });
    return this.call(method, path, input);
  }
}

export function checkRequest({ kind, ...request }: Request): void {
  const fields = KINDS[kind].fields.split(" ");
  const given = Object.entries(request).flatMap(([name, value]) => (value === undefined ? [] : name));
  const stray = given.find((name) => !fields.includes(name) && !fields.includes(`${name}!`));
  const missing = fields.find((name) => name.endsWith("!") && !request[name.slice(0, -1) as "body"]);
  const takes = `It takes ${fields.join(", ").replaceAll("!", " (required)")}.`;
  if (stray) throw new UserError(`${kind} has no ${stray}. ${takes}`);
  if (missing) throw new UserError(`${kind} needs ${missing.slice(0, -1)}. ${takes}`);
  if (kind.endsWith("-edit") && given.length < 2) throw new UserError(`${kind} was given nothing to change. ${takes}`);
}

/** GitHub's own look-up by tag does not find a draft. */
async function releaseId(github: GitHub, tag: string | undefined): Promise<number> {
  const release = (await github.list<Item & { tag_name: string }>("releases")).find(({ tag_name }) => tag_name === tag);
  if (!release) throw new UserError(`${github.repo} has no release ${tag}. \`gsd publish release-create\` makes one.`);
  return release.id;
}

/** Returns the address of what was written. */
export async function publish(github: GitHub, request: Request): Promise<string> {
  checkRequest(request);
  await requireClean(github.sender, request);
  const { kind, number, gist, labels, event, method, tag, name = "", ...plain } = request;
  const { title, body, draft } = plain;
  const [verb = "", path = ""] = KINDS[kind].call.split(" ");
  const data = {
    gist: { description: title, files: { [name]: { content: body } } },
    release: { tag_name: tag, name: title, body, draft },
  }[kind.replace(/-.*/, "")] ?? {
    ...plain,
    ...(KINDS[kind] as { fixed?: object }).fixed,
    labels: labels?.split(",").flatMap((label) => label.trim() || []),
    event: event?.toUpperCase().replace("-", "_"),
    merge_method: method,
  };
  const id = encodeURIComponent(kind === "release-notes" ? await releaseId(github, tag) : (number ?? gist ?? ""));
  return (await github.send<Partial<Item>>(verb, path.replace("#", id), data)).html_url ?? `${github.repo}#${number}`;
}
