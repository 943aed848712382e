import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import type { SandboxRuntimeConfig } from "@anthropic-ai/sandbox-runtime";
import { agentDir, gsdHome, readText, topOf } from "../config/paths.ts";
import type { Preferences } from "../config/settings/table.ts";
import { oneAtATime } from "../core/serial.ts";
import { UserError } from "../core/stops.ts";
import { messageOf, oneLine } from "../core/text.ts";
import { envFilesOf } from "./env-files.ts";
import { commandEnvironment } from "./environment.ts";
import { isWithin } from "./paths.ts";
import { shellWord } from "./shell-words.ts";

/** Set-up may read what an install needs: registry logins, and the checkout's `.env` files. Hooks may make a commit. */
export type Access = "work" | "setup" | "hooks";

const PROBE_MS = 20_000;

/** Slow to load, and many commands import this file without starting a sandbox. */
const library = async () => (await import("@anthropic-ai/sandbox-runtime")).SandboxManager;

const inHome = (paths: string): string[] => paths.split(/\s+/).map((path) => join(homedir(), path));

const CREDENTIALS = `.ssh .gnupg .aws .azure .kube .docker/config.json .config/gh .config/gcloud .config/op .git-credentials
  .config/git/credentials .password-store .local/share/keyrings .vault-token .terraform.d .pgpass .pypirc .cargo/credentials
  .cargo/credentials.toml .gem/credentials .pi .claude .claude.json .codex .cache/huggingface/token .bash_history .zsh_history
  Library/Keychains`;
const REGISTRY_LOGINS = ".npmrc .yarnrc.yml .netrc .config/pip/pip.conf";

/** Where package managers keep downloads. None of these is on a PATH. */
const CACHES = `.npm .cache .yarn/berry .bun/install/cache .local/share/pnpm/store .local/share/uv/python .cargo/registry .cargo/git
  .cargo/.package-cache .cargo/.package-cache-mutate .cargo/.global-cache go/pkg .m2/repository .gradle/caches .gradle/wrapper
  .nuget/packages Library/Caches Library/pnpm/store`;

function caches(): string[] {
  const { CARGO_HOME, GOPATH, GOCACHE, GOMODCACHE, XDG_CACHE_HOME, npm_config_cache } = process.env;
  const moved = [
    CARGO_HOME && join(CARGO_HOME, "registry"),
    CARGO_HOME && join(CARGO_HOME, "git"),
    GOPATH && join(GOPATH, "pkg"),
  ];
  return [
    ...inHome(CACHES),
    ...[...moved, GOCACHE, GOMODCACHE, XDG_CACHE_HOME, npm_config_cache].flatMap((path) => path || []),
  ];
}

/** A cache that is not there yet could not be made from inside. */
const FIRST_USE: Record<string, string> = {
  "": ".npm .cache",
  "go.mod": "go/pkg",
  "Cargo.toml": ".cargo/registry .cargo/git",
};
export const FIRST_CACHES = Object.values(FIRST_USE).flatMap((folders) => folders.split(" "));

export interface Places {
  root: string;
  folder?: string;
  commonDir: string;
  stateDir: string;
}

/** A commit writes to the git directory. What git or gsd would later run or trust there stays read-only. */
function guardedFromHooks({ root, commonDir, stateDir }: Places, cwd: string): string[] {
  const admin = resolve(cwd, readText(join(cwd, ".git"))?.replace("gitdir:", "").trim() ?? "");
  const checkout = readdirSync(root)
    .map((name) => join(root, name))
    .filter((path) => path !== commonDir);
  const shared = ["config", "hooks", "info", "HEAD", "index", "refs/heads"].map((name) => join(commonDir, name));
  return [
    ...checkout,
    stateDir,
    ...shared,
    ...["commondir", "gitdir", "config.worktree"].map((name) => join(admin, name)),
  ];
}

/** Confines commands with the operating system's sandbox, where there is one. */
export class Sandbox {
  /** Why commands run unconfined. Undefined when the sandbox is on. */
  offBecause: string | undefined;
  private readonly places: Places;
  private readonly preferences: Preferences;
  private readonly wrapped = new Map<string, Promise<string>>();
  /** Composing changes the working folder. */
  private readonly composing = oneAtATime();

  private constructor(places: Places, preferences: Preferences) {
    this.places = places;
    this.preferences = preferences;
  }

  static async start(places: Places, preferences: Preferences): Promise<Sandbox> {
    const sandbox = new Sandbox(places, preferences);
    sandbox.offBecause = preferences["sandbox.enabled"] ? await sandbox.tryOut() : "sandbox.enabled is false";
    if (sandbox.offBecause && preferences["sandbox.allowed_domains"]) {
      throw new UserError(
        `sandbox.allowed_domains cannot be enforced: ${sandbox.offBecause}. Mend that, or remove the setting.`,
      );
    }
    return sandbox;
  }

  private async tryOut(): Promise<string | undefined> {
    if (process.platform !== "linux" && process.platform !== "darwin") return `there is none for ${process.platform}`;
    const allowedDomains = this.preferences["sandbox.allowed_domains"];
    const config = {
      network: { allowedDomains, deniedDomains: [], allowAllUnixSockets: true, allowLocalBinding: true },
      filesystem: { denyRead: [], allowWrite: [], denyWrite: [] },
      // The library searches its working folder for files to protect. `wrap` gives it an empty one.
      ripgrep: { command: "true" },
    } as SandboxRuntimeConfig;
    try {
      for (const [sign, folders] of Object.entries(FIRST_USE)) {
        if (existsSync(join(this.places.root, sign))) {
          for (const folder of inHome(folders)) mkdirSync(folder, { recursive: true });
        }
      }
      const SandboxManager = await library();
      if (allowedDomains) await SandboxManager.initialize(config);
      else SandboxManager.updateConfig(config);
      const options = { env: commandEnvironment(this.places.stateDir, []), timeout: PROBE_MS };
      await promisify(execFile)("bash", ["-c", await this.wrap("true", tmpdir(), "work")], options);
      return undefined;
    } catch (error) {
      const reason = oneLine((error as { stderr?: string }).stderr || messageOf(error));
      return /bwrap.*not (found|installed)/.test(reason) ? "bubblewrap is not installed" : reason;
    }
  }

  /** A shell command that runs `script` with `cwd` as the only part of the project that it can write to. */
  wrap(script: string, cwd: string, access: Access): Promise<string> {
    if (this.offBecause) return Promise.resolve(script);
    const key = [script, cwd, access].join("\0");
    const wrapped = this.wrapped.get(key) ?? this.composing(() => this.compose(script, cwd, access));
    this.wrapped.set(key, wrapped);
    return wrapped;
  }

  private async compose(script: string, place: string, access: Access): Promise<string> {
    const { folder, commonDir, stateDir } = this.places;
    // In a monorepo the whole worktree is writable, as installs and lock files are at its top.
    const [root, cwd] = [topOf(this.places.root, folder), topOf(place, folder)];
    const logins = inHome(REGISTRY_LOGINS).filter((path) => /auth|password|:\/\/[^/\s]*@/i.test(readText(path) ?? ""));
    const isInCheckout = isWithin(root, cwd) && !isWithin(join(gsdHome(), "worktrees"), cwd);
    const envFiles = isInCheckout ? [] : envFilesOf(root);
    const own = this.preferences["sandbox.allow_write"].map((path) =>
      resolve(root, path.replace(/^~(?=\/|$)/, homedir())),
    );
    const repository =
      access === "hooks" ? guardedFromHooks({ ...this.places, root }, cwd) : [isInCheckout ? "" : root, commonDir];
    // The checkout and the settings may lie in a temporary folder, which is writable as a whole.
    const guarded = [
      ...repository,
      join(cwd, ".git"),
      join(gsdHome(), "PREFERENCES.md"),
      join(homedir(), ".gitconfig"),
    ];
    const filesystem = {
      allowWrite: [cwd, tmpdir(), "/tmp", "/var/tmp", ...caches(), ...own, access === "hooks" ? commonDir : ""].filter(
        existsSync,
      ),
      denyWrite: guarded.filter(existsSync),
      denyRead: [agentDir(), ...inHome(CREDENTIALS), ...(access === "setup" ? [] : [...logins, ...envFiles])].filter(
        existsSync,
      ),
    };
    const SandboxManager = await library();
    // The library puts stub dotfiles in the process's working folder, which must not be the user's.
    const [here, empty] = [process.cwd(), join(stateDir, "empty")];
    mkdirSync(empty, { recursive: true });
    process.chdir(empty);
    try {
      // With a network of its own, the library names a temporary folder that does not exist.
      return await SandboxManager.wrapWithSandbox(`export TMPDIR=${shellWord(tmpdir())}\n${script}`, "bash", {
        filesystem,
      });
    } finally {
      process.chdir(here);
    }
  }

  describe(): string {
    if (this.offBecause) return `off (${this.offBecause})`;
    return this.preferences["sandbox.allowed_domains"] ? "on, network limited to the allow-list" : "on, network open";
  }

  async stop(): Promise<void> {
    if (!this.offBecause) await (await library()).reset();
  }
}
