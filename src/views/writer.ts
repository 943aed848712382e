import { createHash } from "node:crypto";
import { readdirSync, rmdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { readText, writeWhole } from "../config/paths.ts";
import type { Store } from "../store/store.ts";
import { isEditable, keptAt, milestoneIdOf } from "./document.ts";

const REMEMBERED_RENDERS = 30;

interface Rendered {
  /** The render before the last counts too: a crash can come between recording a render and writing it. */
  current: string[];
  former: string[];
  /** The last render, which a hand edit is compared with. */
  base?: string;
}

export const hashOf = (content: string): string =>
  createHash("sha256")
    .update(content.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n"))
    .digest("base64url");

/** Writes views into the checkout, and knows which files there are its own. */
export class ViewWriter {
  private readonly root: string;
  private readonly store: Store;

  constructor(root: string, store: Store) {
    this.root = root;
    this.store = store;
  }

  private read(path: string): string | undefined {
    return readText(join(this.root, path));
  }

  rendered(path: string): Rendered | undefined {
    return this.store.fact<Rendered>(`view ${path}`);
  }

  readonly isOurs = (path: string, content: string): boolean =>
    this.rendered(path)?.current.includes(hashOf(content)) ?? false;

  wasOurs(path: string, content: string): boolean {
    return this.rendered(path)?.former.includes(hashOf(content)) ?? false;
  }

  private record(path: string, content: string, replaced?: string): void {
    const current = [content, replaced ?? content].map(hashOf);
    const former = [hashOf(content), ...(this.rendered(path)?.former ?? [])].slice(0, REMEMBERED_RENDERS);
    const rendered: Rendered = { current, former, base: isEditable(path) ? content : undefined };
    this.store.db.run("REPLACE INTO facts VALUES (?, ?)", `view ${path}`, JSON.stringify(rendered));
  }

  /** Records `views` as renders, and returns those that differ from their files. What was there before is never lost. */
  claim(views: Map<string, string>): [path: string, content: string][] {
    const all = [...views].map(([path, content]) => {
      const found = this.read(path);
      return { path, content, found, isStale: found === undefined || hashOf(found) !== hashOf(content) };
    });
    const due = all.filter(
      ({ path, content, isStale }) => isStale || this.rendered(path)?.current[0] !== hashOf(content),
    );
    if (due.length === 0) return [];
    this.store.db.change({ event: "views-rendered" }, () => {
      for (const { path, content, found, isStale } of due) {
        if (isStale && found !== undefined && !this.isOurs(path, found)) this.preserve(path, found);
        this.record(path, content, found);
      }
    });
    return due.filter(({ isStale }) => isStale).map(({ path, content }) => [path, content]);
  }

  /** The store holds all that this edited file says, so it may be replaced. */
  adopt(path: string, content: string): void {
    this.store.db.change({ event: "view-adopted" }, () => this.record(path, content));
  }

  /** Returns the paths that it had to write. */
  write(views: Map<string, string>): string[] {
    return this.claim(views).map(([path, content]) => {
      writeWhole(join(this.root, path), content);
      return path;
    });
  }

  /** Deletes those of these files that are its own, and the folders that this leaves empty. */
  withdraw(paths: string[]): void {
    const isEmpty = (folder: string): boolean => folder !== "." && readdirSync(join(this.root, folder)).length === 0;
    for (const path of paths) {
      if (!this.isOurs(path, this.read(path) ?? "")) continue;
      rmSync(join(this.root, path));
      for (let folder = dirname(path); isEmpty(folder); folder = dirname(folder)) rmdirSync(join(this.root, folder));
    }
  }

  /** Keeps a hand edit beside its view, and says why it was not adopted. */
  keepAside(path: string, content: string, why: string): void {
    const isTaken = (copy: string): boolean => (this.read(copy) ?? content) !== content;
    let copy = path.replace(/\.md$/, ".edited.md");
    for (let number = 2; isTaken(copy); number++) copy = path.replace(/\.md$/, `.edited-${number}.md`);
    writeWhole(join(this.root, copy), content);
    this.store.note({ event: "attention", unitId: milestoneIdOf(path), text: `Your edit is kept as ${copy}. ${why}` });
  }

  private preserve(path: string, content: string): void {
    const id = milestoneIdOf(path);
    const isFirst = id && !this.rendered(path) && (this.read(keptAt(path)) ?? content) === content;
    const isOriginal = isFirst && this.store.milestones.get(id).imported;
    if (isOriginal) writeWhole(join(this.root, keptAt(path)), content);
    else if (isEditable(path)) this.keepAside(path, content, "It was not adopted, as the file was being written anew.");
    else this.keepAside(path, content, "That file records what happened, so an edit to it changes nothing.");
  }
}
