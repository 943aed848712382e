import { hash, randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { debug } from "../config/debug.ts";
import type { Preferences } from "../config/settings/table.ts";
import { printable } from "../core/text.ts";
import { commandEnvironment } from "../guard/environment.ts";
import type { Access, Sandbox } from "../guard/sandbox.ts";
import type { Secrets } from "../guard/secrets.ts";
import { shellWord } from "../guard/shell-words.ts";
import { type Execution, Shell } from "./shell.ts";

const KEPT_LOGS = 200;

export const logsDir = (stateDir: string): string => join(stateDir, "logs");

/** How a project's commands are run: one shell, environment, sandbox and redaction for models and checks alike. */
export class Commands {
  readonly logsDir: string;
  private readonly scratch: string;
  private readonly preferences: Preferences;
  private readonly sandbox: Sandbox;
  private readonly secrets: Secrets;
  private logs: string[];

  /** Commands of one `purpose` share a scratch folder, and what a crash left in it goes now. */
  constructor(stateDir: string, purpose: string, preferences: Preferences, sandbox: Sandbox, secrets: Secrets) {
    this.logsDir = logsDir(stateDir);
    this.scratch = join(tmpdir(), `gsd-${hash("sha256", stateDir + purpose).slice(0, 16)}`);
    this.preferences = preferences;
    this.sandbox = sandbox;
    this.secrets = secrets;
    this.clean();
    mkdirSync(this.logsDir, { recursive: true });
    this.logs = readdirSync(this.logsDir)
      .filter((name) => name.endsWith(".log"))
      .sort();
  }

  get isSandboxed(): boolean {
    return this.sandbox.offBecause === undefined;
  }

  open(cwd: string, access: Access, extraEnv: Record<string, string> = {}): Shell {
    const env = { ...commandEnvironment(cwd, this.preferences["sandbox.env"]), ...extraEnv };
    const wrap = (script: string): Promise<string> => this.sandbox.wrap(script, cwd, access);
    return new Shell({ cwd, env, scratch: this.scratch, wrap });
  }

  /**
   * How to start a program that is spoken to over its standard streams, in a sandbox of its own. Its arguments and
   * `extraEnv` travel in a variable, where other users cannot see them and they take effect only inside.
   */
  async program(
    cwd: string,
    argv: string[],
    extraEnv: Record<string, string> = {},
    folder = cwd,
  ): Promise<{ command: string; args: string[]; env: Record<string, string>; cwd: string }> {
    const exports = Object.entries(extraEnv).map(([name, value]) => `export ${shellWord(`${name}=${value}`)}`);
    const line = [`cd ${shellWord(folder)}`, "unset GSD_PROGRAM", ...exports, `exec ${argv.map(shellWord).join(" ")}`];
    const env = { ...commandEnvironment(cwd, this.preferences["sandbox.env"]), GSD_PROGRAM: line.join(" && ") };
    const script = await this.sandbox.wrap('eval "$GSD_PROGRAM"', cwd, "work");
    return { command: "bash", args: ["--norc", "-c", script], env, cwd };
  }

  /** Output as it may be shown or kept: plain, redacted, and with paths relative to the worktree. */
  tidy(output: string, cwd: string): Promise<string> {
    return this.secrets.redact(printable(output).replaceAll(`file://${cwd}/`, "").replaceAll(`${cwd}/`, ""));
  }

  /** Runs one command and ends all that it started. */
  async once(
    cwd: string,
    command: string,
    access: Access,
    signal: AbortSignal,
    extraEnv?: Record<string, string>,
  ): Promise<Execution> {
    debug(`run ${this.secrets.mask(command)} (in ${cwd})`);
    const shell = this.open(cwd, access, extraEnv);
    const execution = await shell
      .run(command, this.preferences.verification_timeout_ms, signal)
      .finally(() => shell.close());
    signal.throwIfAborted();
    return { ...execution, output: await this.tidy(execution.output, cwd) };
  }

  /** Keeps tidied output among the newest logs, and gives the file. */
  log(output: string): string {
    const name = `${Date.now()}-${randomUUID().slice(0, 4)}.log`;
    writeFileSync(join(this.logsDir, name), output);
    this.logs.push(name);
    for (const old of this.logs.splice(0, Math.max(0, this.logs.length - KEPT_LOGS))) {
      rmSync(join(this.logsDir, old), { force: true });
    }
    return join(this.logsDir, name);
  }

  /** Keeps a text under a name of its own, where units can read it. */
  keep(name: string, text: string): string {
    writeFileSync(join(this.logsDir, name), text);
    return join(this.logsDir, name);
  }

  clean(): void {
    rmSync(this.scratch, { recursive: true, force: true });
  }
}
