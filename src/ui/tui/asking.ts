/** The interviewer's two tools, for the chat's model too. They exist only where there is somebody to ask. */
import type { ExtensionAPI, ToolDefinition } from "@earendil-works/pi-coding-agent";
import type { Static, TSchema } from "typebox";
import type { ToolSpec } from "../../agent/roles.ts";
import { type Dialogs, dialogOf } from "../../core/dialog.ts";
import { collectSecrets, SECURE_ENV_COLLECT } from "../../interview/env-secrets.ts";
import { say } from "../../interview/prompts.ts";
import { ASK_USER_QUESTIONS, questionsOf } from "../../interview/questions.ts";
import { surroundingsOf } from "./surroundings.ts";

export function offerAsking(pi: ExtensionAPI, cwd: string, dialog: Dialogs): void {
  const offer = <Schema extends TSchema>(
    name: string,
    { description, schema }: ToolSpec<Schema>,
    run: (args: Static<Schema>, ask: Dialogs) => Promise<string>,
  ): void => {
    const execute: ToolDefinition["execute"] = async (_id, args, signal) => ({
      content: [{ type: "text", text: await run(args as Static<Schema>, (asked) => dialog(asked, signal)) }],
      details: undefined,
    });
    pi.registerTool({ name, label: name, description, parameters: schema, execute } as ToolDefinition);
  };
  offer("ask_user_questions", ASK_USER_QUESTIONS, async (args, ask) => {
    const answers: string[] = [];
    for (const asked of questionsOf(args))
      answers.push(`- ${asked.question}\n  ${(await ask(dialogOf(asked))) || say("unanswered")}`);
    return say("answers", { answers: answers.join("\n") });
  });
  offer(SECURE_ENV_COLLECT.name, SECURE_ENV_COLLECT, (args, ask) => {
    const { project, secrets } = surroundingsOf(cwd);
    return collectSecrets(project.root, secrets, ask, args);
  });
}
