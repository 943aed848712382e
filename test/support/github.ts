// A stand-in for GitHub's API on loopback, which the real `gh` reaches as its proxy, and a real bare repository.
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/** `gh` speaks plain HTTP to this name alone. */
const HOST = "github.localhost";

export async function withGitHub(project, branch = "trunk") {
  const bare = join(project.root, "remote.git");
  const url = `http://${HOST}/acme/app.git`;
  const git = (command) => project.sh(`git -C ${bare} ${command}`);
  const forkGit = (command) => project.sh(`git -C ${project.root}/fork.git ${command}`);
  const gitOf = (head) => (head.startsWith("me:") ? forkGit : git);
  const user = { login: "me" };
  const lists = { issues: [], milestones: [], releases: [], gists: [] };
  const github = {
    ...lists,
    bare,
    git,
    writes: [],
    /** Of GitHub Actions. */
    runs: [],
    /** Set it to have the writes for which it is true refused. */
    refuses: undefined,
    pulls: () => lists.issues.filter(({ head }) => head),
    /** Runs commands in somebody else's clone. */
    elsewhere: (command) => project.sh(`cd $(mktemp -d -p ${project.root}) && git clone -q ${bare} . && ${command}`),
    /** Makes the project a clone of a fork, with no remote for the upstream yet. Gives git in the fork. */
    fork() {
      const [path, address] = [join(project.root, "fork.git"), url.replace("acme", "me")];
      project.sh(`git clone -q --bare ${bare} ${path} && git config --global url.${path}.insteadOf ${address}`);
      project.sh(`git remote set-url origin ${address}`);
      return forkGit;
    },
    url,
    add(kind, fields) {
      const number = lists[kind].length + 1;
      const item = { number, id: number, node_id: `N${number}`, state: "open", comments: [], labels: [], ...fields };
      item.html_url = `https://${HOST}/acme/app/${fields.head ? "pull" : kind}/${number}`;
      lists[kind].push(item);
      return item;
    },
  };
  const shown = (item) => {
    const ref = item.head?.split(":").at(-1);
    const sha = ref && (item.sha ?? gitOf(item.head)(`for-each-ref --format="%(objectname)" refs/heads/${ref}`));
    const pull = ref && { head: { label: item.head, ref, sha }, base: { ref: item.base }, pull_request: {} };
    return { ...item, labels: item.labels.map((name) => ({ name })), ...pull };
  };

  function answer(method, { pathname, searchParams: query }, data) {
    if (pathname === "/graphql") {
      if (data.query.includes("ReadyForReview")) lists.issues[data.variables.id.slice(1) - 1].draft = false;
      return { data: { viewer: user, repositoryOwner: { projectV2: { id: "P1" } } } };
    }
    const [kind, id, part, action] = pathname.replace(/^\/(repos\/acme\/app\/)?/, "").split("/");
    if (kind === "actions" && action === "cancel") {
      const run = github.runs.find((each) => each.id === Number(part) && each.status !== "completed");
      return run && Object.assign(run, { status: "completed", conclusion: "cancelled" }) && {};
    }
    if (kind === "actions") {
      const asked = (run) => ["event", "head_sha"].every((key) => [null, run[key]].includes(query.get(key)));
      return {
        workflow_runs: github.runs.filter(asked).map((run) => ({ ...run, html_url: `https://${HOST}/runs/${run.id}` })),
      };
    }
    if (pathname === "/search/issues") {
      const [, type, terms] = /^repo:acme\/app is:(issue|pull-request) in:title (.*)/.exec(query.get("q"));
      const isHit = ({ title, head }) =>
        (type === "issue") === !head && terms.split(" OR ").some((term) => title.toLowerCase().includes(term));
      return { items: lists.issues.filter(isHit).map(shown) };
    }
    const name = kind === "pulls" ? "issues" : kind;
    const item = lists[name]?.[id - 1];
    const [page, size] = [query.get("page"), query.get("per_page")];
    const paged = (all) => all.slice((page - 1) * size, page * size);
    if (!lists[name] || (id && !item)) return undefined;
    if (part && method === "GET") return paged(item.comments.filter((each) => each.part === part));
    if (part === "merge") return Object.assign(item, { state: "closed", merged_at: "2030-01-01T00:00:00Z" }) && {};
    if (part) {
      const state = { APPROVE: "APPROVED", COMMENT: "COMMENTED", REQUEST_CHANGES: "CHANGES_REQUESTED" }[data.event];
      const html_url = `${item.html_url}#${item.comments.length + 1}`;
      item.comments.push({ ...data, part, user, html_url, state, commit_id: shown(item).head?.sha });
      return item.comments.at(-1);
    }
    if (item) return shown(Object.assign(item, data));
    if (method === "POST") {
      const hasBranches =
        !data.head ||
        (gitOf(data.head)(`branch --list ${data.head.split(":").at(-1)}`) && git(`branch --list ${data.base}`));
      const head = data.head?.replace(/^(?!.*:)/, "acme:");
      return hasBranches && shown(github.add(name, { ...data, head, user, creator: user.login }));
    }
    const fits = (each) =>
      ["state", "head", "base", "milestone", "creator"].every((key) =>
        [null, "all", String(each[key])].includes(query.get(key)),
      );
    return paged(lists[name].filter(fits)).map(shown);
  }

  const server = createServer(async (request, response) => {
    const [body, address] = [await text(request), new URL(request.url)];
    const write = request.method !== "GET" && {
      call: `${request.method} ${address.pathname}`,
      body,
      data: JSON.parse(body),
    };
    const isRefused = address.host !== `api.${HOST}` || (write && github.refuses?.(write));
    if (write && !isRefused && !write.data.query?.startsWith("query")) github.writes.push(write);
    const result = !isRefused && answer(request.method, address, write.data);
    response.writeHead(result ? 200 : isRefused ? 403 : 404, { "content-type": "application/json" });
    response.end(JSON.stringify(result || { message: isRefused ? "Rate limit exceeded" : "Not Found" }));
  });
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  onTestFinished(() => void server.close());
  const proxy = `http://127.0.0.1:${server.address().port}`;
  const login = { GH_HOST: HOST, GH_TOKEN: "stand-in", GH_ENTERPRISE_TOKEN: "stand-in" };
  Object.assign(project.env, login, { HTTP_PROXY: proxy, HTTPS_PROXY: proxy, NO_PROXY: "127.0.0.1" });
  project.sh(`git init -q --bare -b ${branch} ${bare} && git config --global url.${bare}.insteadOf ${url}`);
  project.sh(`git remote add origin ${url} && git push -q -u origin HEAD:refs/heads/${branch}`);
  return github;
}
