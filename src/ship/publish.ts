/** The typed requests of `gsd publish` and of the agent's tool. */
import { join } from "node:path";
import { Slots } from "../checks/slots.ts";
import { gsdHome } from "../config/paths.ts";
import { KINDS, type Request } from "../core/publishing.ts";
import { UserError } from "../core/stops.ts";
import { Store } from "../store/store.ts";
import { type GitHub, type Item, ownerOf, type Pull } from "./github.ts";
import { requireClean, type Scanner } from "./scan.ts";
import { requireNoTrain } from "./trains.ts";

/** How far back a repeat of an issue or a gist is looked for. */
const RECENT_PAGES = 3;

interface Written extends Item {
  user?: { login: string };
  pull_request?: object;
  commit_id?: string;
}
type Sent = { url: string; isRepeat: boolean };
type Release = Item & { tag_name: string; name: string | null; draft: boolean };
type Gist = Item & { description: string | null; files: Record<string, { content?: string }> };

/** Throws unless the request has the fields of its kind, and may be published. */
export async function checkRequest(scanner: Scanner, { kind, ...request }: Request): Promise<void> {
  const fields = KINDS[kind].fields.split(" ");
  const given = Object.entries(request).flatMap(([name, value]) => (value === undefined ? [] : name));
  const stray = given.find((name) => !fields.includes(name) && !fields.includes(`${name}!`));
  const missing = fields.find((name) => name.endsWith("!") && !request[name.slice(0, -1) as "body"]);
  const takes = `It takes ${fields.join(", ").replaceAll("!", " (required)")}.`;
  if (stray) throw new UserError(`${kind} has no ${stray}. ${takes}`);
  if (missing) throw new UserError(`${kind} needs ${missing.slice(0, -1)}. ${takes}`);
  if (kind.endsWith("-edit") && given.length < 2) throw new UserError(`${kind} was given nothing to change. ${takes}`);
  if (kind === "api" && !/^[\w-]+(\/\w[\w.-]*)*$/.test(request.path ?? "")) {
    throw new UserError("Give a path inside the repository, such as issues/12/assignees.");
  }
  await requireClean(scanner, request);
}

/** GitHub trims a text, and may change its line ends. */
const tidy = (text: string | null | undefined): string => (text ?? "").replaceAll("\r\n", "\n").trim();

/** Unlike `GET /user`, this answers to the token of an app or a workflow too. */
const loginOf = async (github: GitHub): Promise<string> =>
  (await github.graphql<{ viewer: { login: string } }>("query { viewer { login } }")).viewer.login;

async function ownIn(github: GitHub, path: string): Promise<Written[]> {
  const all = await github.list<Written>(path);
  const login = all.length > 0 && (await loginOf(github));
  return all.filter(({ user }) => user?.login === login);
}

/** GitHub's own look-up by tag does not find a draft. */
const releasesOf = async (github: GitHub, tag: string | undefined): Promise<Release[]> =>
  (await github.list<Release>("releases")).filter(({ tag_name }) => tag_name === tag);

/** What an earlier sending of this request made. GitHub is asked, so a crash or another machine changes nothing. */
async function twinOf(github: GitHub, request: Request): Promise<Item | undefined> {
  const { kind, number, title, body, head = "", base = "", name = "" } = request;
  const hasBody = (text: string | null | undefined): boolean => tidy(text) === tidy(body);
  const isSame = (item: Item): boolean => tidy(item.title) === tidy(title) && hasBody(item.body);
  switch (kind) {
    case "issue-create": {
      const own = await github.list<Written>("issues", { state: "all", creator: await loginOf(github) }, RECENT_PAGES);
      return own.find((issue) => !issue.pull_request && isSame(issue));
    }
    case "issue-comment":
    case "pr-comment":
      return (await ownIn(github, `issues/${number}/comments`)).find(isSame);
    case "pr-create": {
      const label = head.includes(":") ? head : `${ownerOf(github.repo)}:${head}`;
      return (await github.list("pulls", { state: "open", head: label, base })).find(isSame);
    }
    case "pr-review": {
      // Only the latest review stands, and only for the commit that it saw.
      const last = (await ownIn(github, `pulls/${number}/reviews`)).at(-1);
      const state = { approve: "APPROVED", comment: "COMMENTED" }[request.event ?? ""] ?? "CHANGES_REQUESTED";
      if (last?.state !== state || !isSame(last)) return undefined;
      return last.commit_id === (await github.get<Pull>(`pulls/${number}`)).head.sha ? last : undefined;
    }
    case "pr-merge": {
      const pull = await github.get<Pull>(`pulls/${number}`);
      return pull.merged_at ? pull : undefined;
    }
    case "release-create":
      return (await releasesOf(github, request.tag)).find(
        (release) => isSame({ ...release, title: release.name ?? "" }) && (request.draft || !release.draft),
      );
    case "gist-create":
      // A list of gists has their files' names, and not their contents.
      for (const gist of await github.list<Gist>("/gists", {}, RECENT_PAGES)) {
        if (!Object.hasOwn(gist.files, name) || tidy(gist.description) !== tidy(title)) continue;
        if (hasBody((await github.get<Gist>(`/gists/${gist.id}`)).files[name]?.content)) return gist;
      }
  }
  return undefined;
}

function parsed(json = "{}"): object {
  try {
    return JSON.parse(json);
  } catch {
    throw new UserError('The body of an api request must be JSON, such as {"assignees": ["octocat"]}.');
  }
}

function dataOf({ kind, title, body, head, base, draft, tag, name = "", labels, event, method }: Request): object {
  if (kind === "api") return parsed(body);
  if (kind.startsWith("gist")) return { description: title, files: { [name]: { content: body } } };
  if (kind.startsWith("release")) return { tag_name: tag, name: title, body, draft };
  return {
    title,
    body,
    head,
    base,
    draft,
    state: { close: "closed", reopen: "open" }[kind.replace(/.*-/, "")],
    labels: labels?.split(",").flatMap((label) => label.trim() || []),
    event: event?.toUpperCase().replace("-", "_"),
    merge_method: method,
  };
}

async function sendOnce(github: GitHub, request: Request): Promise<Sent> {
  const { kind, number, gist, tag } = request;
  const twin = !request.again && (await twinOf(github, request));
  if (twin) return { url: twin.html_url, isRepeat: true };
  const id = kind === "release-notes" ? (await releasesOf(github, tag))[0]?.id : (number ?? gist ?? "");
  if (id === undefined)
    throw new UserError(`${github.repo} has no release ${tag}. \`gsd publish release-create\` makes one.`);
  const [usualVerb = "", pattern = ""] = KINDS[kind].call.split(" ");
  const { verb = usualVerb, path = pattern.replace("#", encodeURIComponent(id)) } = request;
  const data = dataOf(request);
  if (path === "pulls" && github.isOfProject) {
    const store = new Store(github.sender.project.stateDir);
    await Promise.try(requireNoTrain, store, { ...data }).finally(() => store.db.close());
  }
  const { html_url } = await github.send<Partial<Item>>(verb, path, data);
  return { url: html_url ?? `${github.repo}${number ? `#${number}` : `/${path}`}`, isRepeat: false };
}

/** Returns the address of what was written, now or, for a repeat, before. */
export async function publish(github: GitHub, request: Request): Promise<Sent> {
  await checkRequest(github.sender, request);
  // One at a time, or two that are the same would each look before the other has written.
  const queue = new Slots(join(gsdHome(), "publishing"), 1);
  return queue.hold(false, github.sender.signal, () => sendOnce(github, request));
}
