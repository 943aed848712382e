/** Pi's package system, seen as a list of extensions. Its settings are the only record of what is installed and on. */
import { basename, dirname, extname, join, relative } from "node:path";
import {
  DefaultPackageManager,
  discoverAndLoadExtensions,
  type PackageSource,
  ProjectTrustStore,
  type ResolvedResource,
  SettingsManager,
} from "@earendil-works/pi-coding-agent";
import { agentDir, readText } from "../config/paths.ts";
import { UserError } from "../core/stops.ts";
import "./pi-setup.ts";

export interface Extension {
  id: string;
  version?: string;
  description?: string;
  scope: "user" | "project";
  enabled: boolean;
  /** What it was installed from. Absent for one that was put in an `extensions` folder. */
  source?: string;
  folder: string;
  files: string[];
  followsEngine: boolean;
  /** The ids of the extensions that it says it needs. */
  needs: string[];
}

export interface Provided {
  tools: string[];
  commands: string[];
  events: string[];
}

/** An unreadable manifest counts as none. `extensions validate` says what is wrong with it. */
function manifest(folder: string, name: string) {
  try {
    return JSON.parse(readText(join(folder, name)) ?? "{}") ?? {};
  } catch {
    return {};
  }
}

/** The folder that an entry point belongs to, or the file itself where it stands alone. */
function homeOf({ path, metadata }: ResolvedResource): string {
  const own = /^(.*\/extensions\/[^/]+)\//.exec(path)?.[1];
  return metadata.packageRoot ?? (metadata.origin === "top-level" && own ? own : path);
}

export class Packages {
  readonly manager: DefaultPackageManager;
  readonly isTrusted: boolean;
  private readonly settings: SettingsManager;
  private readonly root: string;

  /** A project's packages are code from the repository. They count only once the user has trusted it in the chat. */
  constructor(root: string | undefined) {
    this.root = root ?? agentDir();
    this.isTrusted = root !== undefined && new ProjectTrustStore(agentDir()).get(root) === true;
    this.settings = SettingsManager.create(this.root, agentDir(), { projectTrusted: this.isTrusted });
    const options = { cwd: this.root, agentDir: agentDir(), settingsManager: this.settings };
    this.manager = new DefaultPackageManager({ ...options, commandOutput: "capture" });
  }

  /** It installs nothing: a package that is named and missing is left out. */
  async list(): Promise<Extension[]> {
    const { extensions } = await this.manager.resolve(async () => "skip");
    return [...Map.groupBy(extensions, homeOf)].map(([folder, resources]) => {
      const { metadata } = resources[0] as ResolvedResource;
      const [npm, own] = [manifest(folder, "package.json"), manifest(folder, "extension-manifest.json")];
      return {
        id: String(own.id ?? npm.name ?? basename(folder, extname(folder))),
        version: own.version ?? npm.version,
        description: own.description ?? npm.description,
        scope: metadata.scope === "project" ? "project" : "user",
        enabled: resources.some(({ enabled }) => enabled),
        source: metadata.origin === "package" ? metadata.source : undefined,
        folder,
        files: resources.map(({ path }) => path),
        followsEngine: npm.gsd?.events === true,
        needs: [own.dependencies?.extensions ?? []].flat(),
      };
    });
  }

  baseOf(scope: Extension["scope"]): string {
    return scope === "project" ? join(this.root, ".gsd") : agentDir();
  }

  /** Writes the same filters as `gsd config` does. */
  async setEnabled({ scope, source, files, folder }: Extension, enabled: boolean): Promise<void> {
    const { settings } = this;
    const isLocal = scope === "project";
    const current = isLocal ? settings.getProjectSettings() : settings.getGlobalSettings();
    const base = source ? (folder === files[0] ? dirname(folder) : folder) : this.baseOf(scope);
    const paths = files.map((file) => relative(base, file));
    const filtered = (old: string[] = []): string[] => [
      ...old.filter((pattern) => !paths.includes(pattern.replace(/^[!+-]/, "")) || !/^[!+-]/.test(pattern)),
      ...paths.map((path) => (enabled ? "+" : "-") + path),
    ];
    const toggle = (entry: PackageSource): PackageSource => {
      const spelled = typeof entry === "string" ? { source: entry } : entry;
      return spelled.source === source ? { ...spelled, extensions: filtered(spelled.extensions) } : entry;
    };
    if (source) settings[isLocal ? "setProjectPackages" : "setPackages"]((current.packages ?? []).map(toggle));
    else settings[isLocal ? "setProjectExtensionPaths" : "setExtensionPaths"](filtered(current.extensions));
    await this.save();
  }

  async save(): Promise<void> {
    await this.settings.flush();
    const [failure] = this.settings.drainErrors();
    if (failure) throw new UserError(`The ${failure.scope} settings.json cannot be used: ${failure.error.message}`);
  }
}

type Listen = (channel: string, handler: (payload: object) => unknown) => () => void;

/** Runs an extension's code with no session behind it, and says what it registers. */
export async function loadExtension(paths: string[], onError: (why: string) => void, on?: Listen): Promise<Provided> {
  const events: string[] = [];
  const listen: Listen = (channel, handler) => {
    events.push(channel);
    return on?.(channel, handler) ?? (() => undefined);
  };
  // A folder that does not exist keeps the loader from finding any other extension.
  const nowhere = join(agentDir(), "nowhere");
  const { extensions, errors, runtime } = await discoverAndLoadExtensions(paths, nowhere, nowhere, {
    on: listen,
    emit() {},
  });
  runtime.reportError = ({ error }) => onError(error);
  for (const { error } of errors) onError(error);
  const all = (kind: "tools" | "commands" | "handlers"): string[] => extensions.flatMap((one) => [...one[kind].keys()]);
  return { tools: all("tools"), commands: all("commands"), events: [...all("handlers"), ...events] };
}
