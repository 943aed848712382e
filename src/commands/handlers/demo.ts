import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { DEMO_MODEL, makeDemoProject, startDemoModel } from "../../demo/demo.ts";
import { type Context, handler } from "../command.ts";
import { auto, renderRun } from "./runs.ts";

export const demo = handler({
  async run({ folder }: { folder?: string }, context: Context) {
    const cwd = folder ? resolve(context.cwd, folder) : mkdtempSync(join(tmpdir(), "gsd-demo-"));
    await makeDemoProject(cwd);
    context.say(
      `Building a timesheet tool in ${cwd}\nThe engine, git and the checks are real. Only the model's replies are scripted, with one mistake on purpose.\n`,
    );
    // The demo has a home of its own, so it reads none of the user's logins or preferences.
    const home = mkdtempSync(join(tmpdir(), "gsd-demo-home-"));
    Object.assign(process.env, {
      GSD_HOME: home,
      GSD_CODING_AGENT_DIR: join(home, "agent"),
      PI_OFFLINE: "1",
      NO_PROXY: "127.0.0.1",
      no_proxy: "127.0.0.1",
    });
    const model = await startDemoModel(join(home, "agent"));
    try {
      return { ...(await auto.run({ spec: "spec.md", model: DEMO_MODEL }, { ...context, cwd })), folder: cwd };
    } finally {
      model.close();
      rmSync(home, { recursive: true, force: true });
    }
  },
  render: (result) =>
    `${renderRun(result)}\n\nThe result is in ${result.folder}\nWith a real model, in a project of your own:\n  export ANTHROPIC_API_KEY=...   # or another provider's key, or run gsd and type /login\n  gsd auto spec.md`,
  exitCode: ({ exitCode }) => exitCode,
});
