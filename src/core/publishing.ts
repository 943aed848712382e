/** What can be published: each kind of request, with its REST call and its fields. `!` marks one that is required. */
export const KINDS = {
  "issue-create": { call: "POST issues", fields: "title! body labels" },
  "issue-edit": { call: "PATCH issues/#", fields: "number! title body labels" },
  "issue-comment": { call: "POST issues/#/comments", fields: "number! body!" },
  "issue-close": { call: "PATCH issues/#", fields: "number!", fixed: { state: "closed" } },
  "issue-reopen": { call: "PATCH issues/#", fields: "number!", fixed: { state: "open" } },
  "pr-create": { call: "POST pulls", fields: "title! head! base! body draft" },
  "pr-edit": { call: "PATCH pulls/#", fields: "number! title body base" },
  "pr-comment": { call: "POST issues/#/comments", fields: "number! body!" },
  "pr-close": { call: "PATCH pulls/#", fields: "number!", fixed: { state: "closed" } },
  "pr-reopen": { call: "PATCH pulls/#", fields: "number!", fixed: { state: "open" } },
  "pr-review": { call: "POST pulls/#/reviews", fields: "number! event! body" },
  "pr-merge": { call: "PUT pulls/#/merge", fields: "number! method" },
  "release-create": { call: "POST releases", fields: "tag! title body draft" },
  "release-notes": { call: "PATCH releases/#", fields: "tag! body! title" },
  "gist-create": { call: "POST /gists", fields: "name! body! title" },
  "gist-edit": { call: "PATCH /gists/#", fields: "gist! name! body! title" },
} satisfies Record<string, { call: string; fields: string; fixed?: object }>;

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
} as const;

export type Request = { kind: Kind; number?: number; draft?: boolean } & {
  [Name in Exclude<keyof typeof FIELDS, "number" | "draft">]?: string;
};

/** The labels of a release, highest first. */
export const LABELS = ["major", "minor", "patch", "no-release"] as const;
