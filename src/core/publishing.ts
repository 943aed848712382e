/** What can be published: each kind of request, with its REST call and its fields. `!` marks one that is required. */
export const KINDS = {
  "issue-create": { call: "POST issues", fields: "title! body labels again" },
  "issue-edit": { call: "PATCH issues/#", fields: "number! title body labels" },
  "issue-comment": { call: "POST issues/#/comments", fields: "number! body! again" },
  "issue-close": { call: "PATCH issues/#", fields: "number!" },
  "issue-reopen": { call: "PATCH issues/#", fields: "number!" },
  "pr-create": { call: "POST pulls", fields: "title! head! base! body draft" },
  "pr-edit": { call: "PATCH pulls/#", fields: "number! title body base" },
  "pr-comment": { call: "POST issues/#/comments", fields: "number! body! again" },
  "pr-close": { call: "PATCH pulls/#", fields: "number!" },
  "pr-reopen": { call: "PATCH pulls/#", fields: "number!" },
  "pr-review": { call: "POST pulls/#/reviews", fields: "number! event! body again" },
  "pr-merge": { call: "PUT pulls/#/merge", fields: "number! method" },
  "release-create": { call: "POST releases", fields: "tag! title body draft" },
  "release-notes": { call: "PATCH releases/#", fields: "tag! body! title" },
  "gist-create": { call: "POST /gists", fields: "name! body! title again" },
  "gist-edit": { call: "PATCH /gists/#", fields: "gist! name! body! title" },
  api: { call: "POST", fields: "path! verb body" },
} satisfies Record<string, { call: string; fields: string }>;

export type Kind = keyof typeof KINDS;

export const KIND_NAMES = Object.keys(KINDS) as Kind[];

/** The fields, as a command's arguments. The agent's tool takes the same. */
export const FIELDS = {
  number: { type: "count", doc: "The issue or pull request" },
  title: { type: "text", doc: "The title" },
  body: { type: "text", doc: "The text" },
  labels: { type: "text", doc: "Labels, with commas between them" },
  head: { type: "text", doc: "The pull request's branch" },
  base: { type: "text", doc: "The branch that it is for" },
  draft: { type: "flag", doc: "As a draft" },
  event: { type: "text", choices: ["approve", "comment", "request-changes"], doc: "The review's verdict" },
  method: { type: "text", choices: ["merge", "squash", "rebase"], doc: "How to merge" },
  tag: { type: "text", doc: "The release's tag" },
  gist: { type: "text", doc: "The gist's id" },
  name: { type: "text", doc: "The name of the file in the gist" },
  path: { type: "text", doc: "api: a path in the repository's API, such as issues/12/assignees. The body is JSON" },
  verb: { type: "text", choices: ["POST", "PATCH", "PUT"], doc: "api: the HTTP method (default: POST)" },
  again: { type: "flag", doc: "Although you have posted the same before" },
} as const;

export type Request = { kind: Kind; number?: number; draft?: boolean; again?: boolean } & {
  [Name in Exclude<keyof typeof FIELDS, "number" | "draft" | "again">]?: string;
};

/** The labels of a release, highest first. */
export const LABELS = ["major", "minor", "patch", "no-release"] as const;
