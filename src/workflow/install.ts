/** Workflows from the web, with a record of where each came from. */
import { hash } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { readText } from "../config/paths.ts";
import { UserError } from "../core/stops.ts";
import { messageOf } from "../core/text.ts";
import { parseWorkflow } from "./definition/parse.ts";
import { create, FILE, type WorkflowFile } from "./library.ts";

type Provenance = { source: string; sha256: string; installedAt: string };

const REDIRECTS = 5;

const provenanceFile = (folder: string): string => join(folder, ".installed.json");

function installedIn(folder: string): Record<string, Provenance> {
  try {
    return { ...JSON.parse(readText(provenanceFile(folder)) || "{}") };
  } catch (error) {
    throw new UserError(`${provenanceFile(folder)} is not valid JSON: ${messageOf(error)}. Correct or delete it.`);
  }
}

const hashOf = (text = ""): string => hash("sha256", text);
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

async function download(first: URL, signal: AbortSignal): Promise<{ url: URL; text: string }> {
  const { request } = await import("../tools/web/http.ts");
  for (let [url, hops] = [first, 0]; hops <= REDIRECTS; hops++) {
    const { status, location, text } = await request(url, {}, signal);
    if (status < 300) return { url, text: text.replace(/\r\n?/g, "\n") };
    if (!location) throw new Error(`the server answers ${status}`);
    const next = addressOf(new URL(location, url).href);
    if (url.protocol === "https:" && next.protocol !== "https:") throw new Error("it redirects away from https");
    url = next;
  }
  throw new Error("it redirects too often");
}

/** Fetches and checks a workflow. It replaces only an unedited copy from the same source. */
export async function install(folder: string, source: string, signal: AbortSignal, as?: string): Promise<string> {
  const { url, text } = await download(addressOf(source), signal).catch((error) => {
    throw new UserError(`Could not fetch ${source}: ${messageOf(error)}. Nothing was installed.`);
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
