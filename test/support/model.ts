// A scripted model on loopback. Left alone, it builds one shell script and its test for each `name` in the spec.
import { serve, streamReply, textOf } from "../../src/demo/chat-server.ts";

export const call = (name, args) => ({ name, args });
export const write = (path, content) => call("write", { path, content });
export const bash = (command, timeout?) => call("bash", { command, timeout });
export const done = (fields = {}) => call("finish_task", { status: "done", summary: "Did it.", ...fields });
export const ask = (question, options?) =>
  call("finish_task", { status: "blocked", summary: "Unsure.", question, options });

export const source = (name, prints = name) => `echo ${prints}\n`;
export const testOf = (name) =>
  `assert() { [ "$1" = "$2" ] || { echo "expected $2, got $1"; exit 1; }; }\nassert "$(bash src/${name}.sh)" ${name}\n`;
export const files = (name, prints = name) => [
  write(`src/${name}.sh`, source(name, prints)),
  write(`test/${name}.test.sh`, testOf(name)),
];

export const task = (id, name, covers, fields = {}) => ({
  id,
  title: `Add ${name}`,
  do: `Write ${name}.`,
  files: [`src/${name}.sh`, `test/${name}.test.sh`],
  covers,
  check: `bash test/${name}.test.sh`,
  ...fields,
});

/** A script that gives the planned tasks these checks, in order. */
export const withChecks =
  (...checks) =>
  ({ type }, usual) => {
    if (type === "plan-milestone") {
      for (const [at, check] of checks.entries()) Object.assign(usual[0].args.slices[0].tasks[at], { check });
    }
  };

export const review = (request, unmet = [], fields = {}) =>
  call("submit_review", {
    criteria: request.criteria.map(({ id }) => ({ id, met: !unmet.includes(id), evidence: "Ran it." })),
    ...fields,
  });

const ENDINGS = ["submit_plan", "finish_task", "submit_review", "submit_document", "ask_user"];

export function describeRequest(messages, body) {
  const brief = textOf(messages.find(({ role }) => role === "user"));
  const [, type, id] = /^Unit: (\S+) (\S+)/m.exec(brief) ?? [];
  const turns = messages.filter(({ role }) => role === "assistant");
  const ends = (turn) => turn.tool_calls?.some((made) => ENDINGS.includes(made.function.name));
  return {
    type,
    id,
    brief,
    body,
    messages,
    /** The name that a task is to add. */
    name: /^## Your task: Add (\w+)/m.exec(brief)?.[1],
    turn: turns.length,
    /** How often this session has already tried to end. */
    round: turns.filter(ends).length,
    /** All that was said since the model's last reply. */
    news: messages
      .slice(messages.findLastIndex(({ role }) => role === "assistant") + 1)
      .map(textOf)
      .join("\n"),
    criteria: [...brief.matchAll(/^([CR]\d+): (.*)$/gm)].map(([, id, text]) => ({
      id,
      text,
      name: /`(\w+)`/.exec(text)?.[1],
    })),
    at: Date.now(),
  };
}

export function usualReply(request, chained = false) {
  const { type, name, criteria } = request;
  if (type === "execute-task") return name ? [...files(name), done({ summary: `Add ${name}.` })] : [done()];
  if (type === "validate-milestone" || type === "run-uat") return [review(request)];
  if (type === "research-milestone") return [call("submit_document", { markdown: "Use plain bash." })];
  const wanted = criteria.filter((criterion) => criterion.name);
  const idOf = (criterion) => `T${criterion.id.slice(1).padStart(2, "0")}`;
  const tasks = wanted.map((criterion, at) =>
    task(idOf(criterion), criterion.name, [criterion.id], { depends: chained && at > 0 ? [idOf(wanted[at - 1])] : [] }),
  );
  const slices =
    tasks.length > 0
      ? [
          {
            id: type === "refine-slice" ? request.id.split("/")[1] : "S01",
            title: "Scripts",
            demo: "Run bash src/a.sh",
            tasks,
          },
        ]
      : [];
  return [
    call("submit_plan", {
      title: "Scripts",
      slices,
      context: criteria.filter((criterion) => !criterion.name).map(({ id }) => id),
    }),
  ];
}

/**
 * `script(request, usual)` may return calls, text, `{ status, headers, message }`, or a function that takes the
 * response.
 */
export async function startModel({ script, chained }) {
  const model = {
    script,
    requests: [],
    of: (type, name?) => model.requests.filter((request) => request.type === type && (!name || request.name === name)),
  };
  const endpoint = await serve(async (body, response) => {
    const { messages, model: id, tools } = JSON.parse(body);
    const request = { ...describeRequest(messages, body), model: id, tools };
    model.requests.push(request);
    const usual = usualReply(request, chained);
    const scripted = await model.script?.(request, usual);
    const reply = scripted === "" ? scripted : scripted || usual;
    if (typeof reply === "function") return reply(response);
    if (!reply.status) return streamReply(response, reply, body.length);
    response.writeHead(reply.status, { "content-type": "application/json", ...reply.headers });
    response.end(JSON.stringify({ error: { message: reply.message ?? "Refused" } }));
  });
  return Object.assign(model, endpoint);
}
