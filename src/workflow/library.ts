/** Where workflow files are, and how they come and go. */
import { createHash } from "node:crypto";
import { existsSync, globSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, extname, join, resolve } from "node:path";
import { closest, distance } from "fastest-levenshtein";
import { gsdHome, PACKAGE_DIR, readText } from "../config/paths.ts";
import { UserError } from "../core/stops.ts";
import { messageOf } from "../core/text.ts";
import type { Workflow } from "./definition/model.ts";
import { MOST_BYTES, parseWorkflow } from "./definition/parse.ts";

export interface WorkflowFile {
  name: string;
  source: "project" | "global" | "bundled" | "file";
  path: string;
  /** It is reached as `gsd <name>`, and so is left out of the list. */
  isCommand?: boolean;
}

interface Provenance {
  source: string;
  sha256: string;
  installedAt: string;
}

const FILE = /\.(ya?ml|md)$/i;
const NAME = /^[\p{L}\p{N}][\p{L}\p{N}_.-]{0,80}$/u;
const SECOND_NAMES: Record<string, string> = { feature: "small-feature" };
const DOWNLOAD_MS = 15_000;
const REDIRECTS = 5;

export const folderFor = (root: string | undefined): string =>
  root ? join(root, ".gsd/workflows") : join(gsdHome(), "workflows");

/** Every workflow by name. The project's beat the global ones, which beat the bundled ones. */
export function discover(root: string | undefined): WorkflowFile[] {
  const bundled = join(PACKAGE_DIR, "workflows");
  const places: [WorkflowFile["source"], string | undefined][] = [
    ["bundled", join(bundled, "commands")],
    ["bundled", bundled],
    ["global", folderFor(undefined)],
    ["project", root && join(root, ".gsd/workflow-defs")],
    ["project", root && folderFor(root)],
  ];
  const files = places.flatMap(([source, folder], at) =>
    (folder ? globSync("*", { cwd: folder }) : [])
      .filter((file) => FILE.test(file) && !/^readme\./i.test(file))
      .sort()
      .map((file) => ({ name: file.replace(FILE, ""), source, path: join(folder ?? "", file), isCommand: at === 0 })),
  );
  return [...new Map(files.map((file) => [file.name, file])).values()];
}

/** `name` may also be the path of a file. */
export function findWorkflow(root: string | undefined, cwd: string, name: string): WorkflowFile {
  const path = resolve(cwd, name);
  if (FILE.test(name) && existsSync(path)) return { name: basename(path, extname(path)), source: "file", path };
  const all = discover(root);
  const found = [name, name.toLowerCase(), SECOND_NAMES[name]]
    .map((wanted) => all.find((file) => file.name === wanted))
    .find(Boolean);
  if (found) return found;
  const nearest = closest(
    name,
    all.map((file) => file.name),
  );
  const hint = distance(name, nearest) <= 3 ? `Did you mean ${nearest}? ` : "";
  throw new UserError(`There is no workflow "${name}". ${hint}\`gsd workflow\` lists them.`);
}

export const loadWorkflow = ({ path }: Pick<WorkflowFile, "path">): Workflow =>
  parseWorkflow(path, readText(path) ?? "");

function create(folder: string, file: string, text: string): string {
  const name = file.replace(FILE, "");
  if (!NAME.test(name)) throw new UserError(`"${name}" cannot name a workflow. Use letters, digits, _ and -.`);
  const taken = globSync(`${name}.{yaml,yml,md}`, { cwd: folder })[0];
  if (taken) throw new UserError(`${join(folder, taken)} exists already. Nothing was changed.`);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, file), text);
  return join(folder, file);
}

export function scaffold(folder: string, name: string): string {
  const file = FILE.test(name) ? name : `${name}.yaml`;
  const template = readText(join(PACKAGE_DIR, "workflows/new", file.endsWith(".md") ? "new.md" : "new.yaml")) ?? "";
  return create(folder, file, template.replace("name: new", `name: ${JSON.stringify(file.replace(FILE, ""))}`));
}

const provenanceFile = (folder: string): string => join(folder, ".installed.json");

function installedIn(folder: string): Record<string, Provenance> {
  try {
    return { ...JSON.parse(readText(provenanceFile(folder)) || "{}") };
  } catch (error) {
    throw new UserError(`${provenanceFile(folder)} is not valid JSON: ${messageOf(error)}. Correct or delete it.`);
  }
}

const hashOf = (text = ""): string => createHash("sha256").update(text).digest("hex");
export const provenanceOf = ({ name, path }: WorkflowFile): Provenance | undefined => installedIn(dirname(path))[name];

function record(folder: string, name: string, provenance: Provenance | undefined): void {
  writeFileSync(provenanceFile(folder), `${JSON.stringify({ ...installedIn(folder), [name]: provenance }, null, 2)}\n`);
}

export function addressOf(source: string): URL {
  const [, repository, path, ref = "HEAD"] = /^gh:([^/]+\/[^/]+)\/([^@]+)(?:@(.+))?$/.exec(source) ?? [];
  const gist = /^gist:([\w/-]+)$/.exec(source)?.[1];
  const url = URL.parse(
    (repository && `https://raw.githubusercontent.com/${repository}/${ref}/${path}`) ||
      (gist && `https://gist.github.com/${gist}/raw`) ||
      source.replace(/^https:\/\/github\.com\/([^/]+\/[^/]+)\/blob\//, "https://raw.githubusercontent.com/$1/"),
  );
  const isLocal = url?.protocol === "http:" && ["localhost", "127.0.0.1", "[::1]"].includes(url.hostname);
  if (url && (url.protocol === "https:" || isLocal)) return url;
  throw new UserError(`Cannot install from ${source}. Give https://..., gist:<id> or gh:owner/repo/path[@ref].`);
}

async function download(source: string, outer: AbortSignal): Promise<{ url: URL; text: string }> {
  const { EnvHttpProxyAgent, fetch } = await import("undici");
  const signal = AbortSignal.any([outer, AbortSignal.timeout(DOWNLOAD_MS)]);
  let url = addressOf(source);
  for (let hops = 0; hops <= REDIRECTS; hops++) {
    const response = await fetch(url, { signal, redirect: "manual", dispatcher: new EnvHttpProxyAgent() });
    const location = response.headers.get("location");
    if (location && !response.ok) {
      const next = addressOf(new URL(location, url).href);
      if (url.protocol === "https:" && next.protocol !== "https:") throw new Error("it redirects away from https");
      url = next;
      continue;
    }
    if (!response.ok) throw new Error(`the server answers ${response.status}`);
    let bytes = Buffer.alloc(0);
    for await (const chunk of response.body ?? []) {
      bytes = Buffer.concat([bytes, chunk]);
      if (bytes.length > MOST_BYTES) throw new Error("a workflow may have at most 256 kB");
    }
    return { url, text: new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n") };
  }
  throw new Error("it redirects too often");
}

/** Fetches and checks a workflow. It replaces only an unedited copy from the same source. */
export async function install(folder: string, source: string, signal: AbortSignal, as?: string): Promise<string> {
  const { url, text } = await download(source, signal).catch((error) => {
    if (error instanceof UserError) throw error;
    throw new UserError(`Could not fetch ${source}: ${messageOf(error.cause ?? error)}. Nothing was installed.`);
  });
  const isMarkdown = /^<template_meta>/m.test(text) || /\.md$/i.test(url.pathname);
  const own = FILE.test(url.pathname) ? basename(url.pathname) : /^name: *["']?([^"'\n]+)/m.exec(text)?.[1];
  const name = as ?? own?.trim().replace(FILE, "") ?? "";
  const file = `${name}.${isMarkdown ? "md" : "yaml"}`;
  parseWorkflow(file, text);
  // The address may carry a login or a token, and the record may be committed.
  const origin = source.startsWith("http") ? source.replace(/(?<=\/\/)[^/]*@|[?#].*/g, "") : source;
  const before = installedIn(folder)[name];
  if (before?.source === origin && before.sha256 === hashOf(readText(join(folder, file)))) rmSync(join(folder, file));
  const path = create(folder, file, text);
  record(folder, name, { source: origin, sha256: hashOf(text), installedAt: new Date().toISOString() });
  return path;
}

export function uninstall(file: WorkflowFile): void {
  const { name, path } = file;
  const provenance = provenanceOf(file);
  if (file.source === "bundled") throw new UserError(`${name} comes with gsd, and cannot be uninstalled.`);
  if (provenance?.sha256 !== hashOf(readText(path))) {
    throw new UserError(`${path} ${provenance ? "has your edits" : "was not installed by gsd"}. Delete it yourself.`);
  }
  rmSync(path);
  record(dirname(path), name, undefined);
}
