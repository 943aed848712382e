import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, renameSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { readText } from "../config/paths.ts";
import type { Store } from "../store/store.ts";

const hashOf = (content: string): string =>
  createHash("sha256").update(content.replace(/\r\n?/g, "\n")).digest("base64url");

/** Writes views into the checkout, and knows which files there are its own. */
export class ViewWriter {
  private readonly root: string;
  private readonly store: Store;

  constructor(root: string, store: Store) {
    this.root = root;
    this.store = store;
  }

  /** The render before the last counts too: a crash can come between recording a render and writing it. */
  private renders(path: string): string[] {
    return this.store.fact<string[]>(`view ${path}`) ?? [];
  }

  readonly isOurs = (path: string, content: string): boolean => this.renders(path).includes(hashOf(content));

  /**
   * Records `views` as renders, and returns those that differ from their files. A hand edit is moved aside, not lost.
   */
  claim(views: Map<string, string>): [path: string, content: string][] {
    const stale = [...views].flatMap(([path, content]) => {
      const found = readText(join(this.root, path));
      return found !== undefined && hashOf(found) === hashOf(content) ? [] : [{ path, content, found }];
    });
    if (stale.length === 0) return [];
    this.store.db.change({ event: "views-rendered" }, () => {
      for (const { path, content, found } of stale) {
        const isOurs = found !== undefined && this.isOurs(path, found);
        if (found !== undefined && !isOurs) this.setAside(path);
        this.store.db.run(
          "REPLACE INTO facts VALUES (?, ?)",
          `view ${path}`,
          JSON.stringify([content, ...(isOurs ? [found] : [])].map(hashOf)),
        );
      }
    });
    return stale.map(({ path, content }) => [path, content]);
  }

  /** The store holds all that this edited file says, so a delivery may replace it. */
  adopt(path: string, content: string): void {
    this.store.setFact(`view ${path}`, [hashOf(content)]);
  }

  write(views: Map<string, string>): void {
    for (const [path, content] of this.claim(views)) {
      const file = join(this.root, path);
      mkdirSync(dirname(file), { recursive: true });
      // The next render finds and reuses a part file that a crash left.
      writeFileSync(`${file}.part`, content);
      renameSync(`${file}.part`, file);
    }
  }

  /** Deletes those of these files that are its own, and the folders that this leaves empty. */
  withdraw(paths: string[]): void {
    for (const path of paths.filter((candidate) =>
      this.isOurs(candidate, readText(join(this.root, candidate)) ?? ""),
    )) {
      rmSync(join(this.root, path));
      for (
        let folder = dirname(path);
        folder !== "." && readdirSync(join(this.root, folder)).length === 0;
        folder = dirname(folder)
      ) {
        rmdirSync(join(this.root, folder));
      }
    }
  }

  private setAside(path: string): void {
    let copy = path.replace(/\.md$/, ".edited.md");
    for (let number = 2; existsSync(join(this.root, copy)); number++) {
      copy = path.replace(/\.md$/, `.edited-${number}.md`);
    }
    renameSync(join(this.root, path), join(this.root, copy));
    this.store.note({
      event: "notice",
      text: `${path} was edited by hand. The edit does not change the plan, and is kept as ${copy}.`,
    });
  }
}
