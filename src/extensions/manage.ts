import { existsSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { type Extension, loadExtension, type Packages, type Provided } from "../agent/packages.ts";
import { readText } from "../config/paths.ts";
import { UserError } from "../core/stops.ts";
import { listed, messageOf } from "../core/text.ts";

const SUPPLIED = /^(@earendil-works\/pi-|typebox$)/;
const TIERS = ["core", "bundled", "community"];

/** Pi's form of a source: a path that exists, a git address, or else a package on npm. */
export function sourceOf(spec: string, cwd: string): string {
  if (/^(npm:|git:|https?:\/\/|ssh:\/\/)/.test(spec)) return spec;
  if (/[/.]/.test(spec) && existsSync(resolve(cwd, spec))) return resolve(cwd, spec);
  if (/^git@|\.git$/.test(spec)) return `git:${spec}`;
  if (/^[./~-]/.test(spec)) throw new UserError(`There is no file or folder ${spec}.`);
  return `npm:${spec}`;
}

export async function findExtension(packages: Packages, id: string): Promise<Extension> {
  const all = await packages.list();
  const found = all.find((extension) => [extension.id, extension.source].includes(id));
  if (found) return found;
  throw new UserError(`There is no extension "${id}". Installed: ${listed(all.map((one) => one.id)) || "none"}.`);
}

async function attempt(what: string, packages: Packages, job: () => Promise<unknown>): Promise<void> {
  await job().catch((error) => {
    throw new UserError(`Could not ${what}: ${messageOf(error)}`);
  });
  await packages.save();
}

export async function installExtension(packages: Packages, source: string, local: boolean): Promise<Extension[]> {
  if (local && !packages.isTrusted)
    throw new UserError("This project is not trusted with extensions. Start `gsd` here and type /trust first.");
  const before = new Set((await packages.list()).map(({ folder, version }) => folder + version));
  await attempt(`install ${source}`, packages, () => packages.manager.installAndPersist(source, { local }));
  return (await packages.list()).filter(({ folder, version }) => !before.has(folder + version));
}

/** Returns the extensions that say they need it. A folder of the user's is only forgotten, never deleted. */
export async function uninstallExtension(packages: Packages, extension: Extension): Promise<string[]> {
  const { id, source, scope, folder } = extension;
  if (!source) throw new UserError(`${id} was not installed as a package. Disable it, or delete ${folder} yourself.`);
  // A path in the settings is relative to them, and one that is given is relative to the project.
  const given = /^\w{2,}:/.test(source) ? source : resolve(packages.baseOf(scope), source);
  const local = scope === "project";
  await attempt(`remove ${id}`, packages, () => packages.manager.removeAndPersist(given, { local }));
  return (await packages.list()).filter(({ needs }) => needs.includes(id)).map((other) => other.id);
}

export async function updateExtensions(packages: Packages, wanted: Extension[]): Promise<string[]> {
  const lines: string[] = [];
  for (const { id, source, version } of wanted) {
    const why = !source?.startsWith("npm:")
      ? "it is not from npm"
      : /.@\d+\.\d+\.\d+/.test(source) && "its version is pinned";
    if (!why) await attempt(`update ${id}`, packages, () => packages.manager.update(source));
    const now = (await findExtension(packages, id)).version;
    lines.push(
      why ? `${id} is skipped: ${why}.` : now === version ? `${id} is up to date.` : `${id}: ${version} to ${now}.`,
    );
  }
  return lines;
}

function manifestProblems(manifest: Record<string, unknown>): string[] {
  const missing = ["id", "name", "version"].filter((key) => typeof manifest[key] !== "string" || !manifest[key]);
  return [
    ...missing.map((key) => `extension-manifest.json has no ${key}`),
    !TIERS.includes(String(manifest.tier)) && `extension-manifest.json: tier must be one of ${TIERS.join(", ")}`,
    String(manifest.id).startsWith("gsd.") && "extension-manifest.json: ids that start with gsd. are reserved",
  ].flatMap((problem) => problem || []);
}

/** Checks a package's two manifests, and loads it. */
export async function validateExtension(
  packages: Packages,
  folder: string,
): Promise<{ problems: string[]; provides: Provided }> {
  if (!statSync(folder, { throwIfNoEntry: false })) throw new UserError(`There is no file or folder ${folder}.`);
  const problems: string[] = [];
  const read = (name: string) => {
    try {
      return JSON.parse(readText(join(folder, name)) ?? "null");
    } catch (error) {
      return void problems.push(`${name} is not valid JSON: ${messageOf(error)}`);
    }
  };
  const [npm, manifest] = [read("package.json"), read("extension-manifest.json")];
  if (manifest) problems.push(...manifestProblems(manifest));
  for (const name of Object.keys(npm?.dependencies ?? {}).filter((key) => SUPPLIED.test(key))) {
    problems.push(`package.json: gsd supplies ${name}, so it belongs in peerDependencies`);
  }
  const entries: string[] = [npm?.pi?.extensions ?? []].flat().map(String);
  for (const entry of entries.filter((path) => !/[*!]/.test(path) && !existsSync(join(folder, path)))) {
    problems.push(`package.json: pi.extensions names ${entry}, which does not exist`);
  }
  const { extensions } = await packages.manager.resolveExtensionSources([folder], { temporary: true });
  const files = extensions.map(({ path }) => path);
  const provides = await loadExtension(files, (why) => problems.push(why));
  if (problems.length === 0 && Object.values(provides).flat().length === 0) {
    problems.push(
      "It registers nothing. Its entry points are pi.extensions in package.json, else index.ts or index.js",
    );
  }
  if (provides.events.some((event) => event.startsWith("gsd:")) && npm?.gsd?.events !== true) {
    problems.push('It listens to the engine, so package.json needs "gsd": { "events": true }');
  }
  return { problems, provides };
}
