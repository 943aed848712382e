import { existsSync, mkdirSync, readFileSync, truncateSync } from "node:fs";
import { dirname } from "node:path";
import type { Message } from "@earendil-works/pi-ai";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import type { Secrets } from "../guard/secrets.ts";

/** An attempt's conversation, in Pi's session format. Only redacted messages get in, and only these are ever sent. */
export class Transcript {
  readonly messages: Message[];
  private readonly session: SessionManager;
  private readonly secrets: Secrets;

  constructor(file: string, cwd: string, secrets: Secrets) {
    // A full disk can leave half a line, which would swallow the next one.
    if (existsSync(file)) truncateSync(file, readFileSync(file).lastIndexOf("\n") + 1);
    else mkdirSync(dirname(file), { recursive: true });
    this.session = SessionManager.open(file, dirname(file), cwd);
    this.messages = this.session.buildSessionContext().messages as Message[];
    this.secrets = secrets;
  }

  async add(message: Message): Promise<void> {
    const clean = await this.secrets.redactData(message);
    this.session.appendMessage(clean);
    this.messages.push(clean);
  }

  say(content: string): Promise<void> {
    return this.add({ role: "user", content, timestamp: Date.now() });
  }
}
