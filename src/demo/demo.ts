import { cpSync, globSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { PACKAGE_DIR } from "../config/paths.ts";
import { UserError } from "../core/stops.ts";
import { Git } from "../git/git.ts";
import { type Call, type ChatMessage, type Endpoint, serve, streamReply, textOf } from "./chat-server.ts";

export const DEMO_MODEL = "demo/scripted";
const DEMO_DIR = join(PACKAGE_DIR, "demo");
/** Long enough to see the tasks run side by side. */
const THINKING_MS = 400;

export async function makeDemoProject(folder: string): Promise<void> {
  if (globSync(["*", ".*"], { cwd: folder }).length > 0) {
    throw new UserError(`${folder} is not empty. Name a new folder, or none.`);
  }
  mkdirSync(folder, { recursive: true });
  cpSync(join(DEMO_DIR, "spec.md"), join(folder, "spec.md"));
  writeFileSync(
    join(folder, "package.json"),
    `${JSON.stringify({ name: "timesheet", type: "module", scripts: { test: "node --test" } }, null, 2)}\n`,
  );
  const git = new Git(folder);
  await git.run(["init", "-q"]);
  const own = {
    "user.name": "gsd demo",
    "user.email": "demo@example.invalid",
    "commit.gpgsign": "false",
    "core.hooksPath": ".git/hooks",
  };
  for (const setting of Object.entries(own)) await git.run(["config", ...setting]);
  await git.run(["add", "-A"]);
  await git.run(["commit", "-qm", "docs: describe the timesheet tool"]);
}

/** A `write` in the script names a file of the solution, and may plant a mistake in it. */
function withContent({ name, args }: Call): Call {
  if (name !== "write") return { name, args };
  const { path, mistake: [right, wrong] = ["", ""] } = args as { path: string; mistake?: [string, string] };
  return {
    name,
    args: { path, content: readFileSync(join(DEMO_DIR, "solution", path), "utf8").replace(right, wrong) },
  };
}

/** Serves `demo/script.json`: for each unit, its replies in order. Writes the `models.json` that leads to it. */
export async function startDemoModel(agentDir: string): Promise<Endpoint> {
  const script: Record<string, Call[][]> = JSON.parse(readFileSync(join(DEMO_DIR, "script.json"), "utf8"));
  const endpoint = await serve(async (body, response) => {
    const { messages } = JSON.parse(body) as { messages: ChatMessage[] };
    const unit = /^Unit: (.*)$/m.exec(messages.map(textOf).join("\n"))?.[1] ?? "";
    const reply = script[unit]?.[messages.filter(({ role }) => role === "assistant").length];
    await sleep(THINKING_MS);
    streamReply(response, reply?.map(withContent) ?? "The demo's script has no reply for this.", body.length);
  });
  const provider = {
    baseUrl: endpoint.baseUrl,
    api: "openai-completions",
    apiKey: "unused",
    models: [{ id: "scripted" }],
  };
  mkdirSync(agentDir, { recursive: true });
  writeFileSync(join(agentDir, "models.json"), JSON.stringify({ providers: { demo: provider } }));
  return endpoint;
}
