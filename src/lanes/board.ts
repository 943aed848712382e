/** The lanes of one coordination folder, and their inbox. */
import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { promptsOf } from "../agent/templates.ts";
import { type OpenChat, openChats } from "../care/machine/chats.ts";
import { gsdHome } from "../config/paths.ts";
import { UserError } from "../core/stops.ts";
import { listed } from "../core/text.ts";
import { UNIT_MS } from "../core/time.ts";
import { realLocation } from "../guard/paths.ts";
import { Database, storeFile } from "../store/database.ts";

export const COORDINATOR = "L0";
const STATE = ".lanes";
const MESSAGE_CHARS = 20_000;
const MESSAGES_AN_HOUR = 60;
const KEPT_MS = 14 * UNIT_MS.d;

export const prompt = promptsOf<
  Record<"common" | Lane["role"], "id" | "gsd" | "goal" | "issue" | "branch" | "others"> & {
    message: "sender" | "topic" | "text";
    begin: never;
    "write-handoff": never;
    handoff: "id" | "file";
    resumed: "file";
    closed: "id" | "reason" | "branch" | "issue";
    pack: "id" | "goal" | "issue" | "path" | "branch" | "head" | "notes" | "commits" | "dirty" | "unread";
  }
>("machine/lanes");

export interface Lane {
  id: string;
  role: "coordinator" | "repo" | "lane";
  path: string;
  /** The repository's main checkout. */
  repo?: string;
  /** The main checkouts of the other repositories that it coordinates. */
  others?: string[];
  branch?: string;
  goal?: string;
  /** As `owner/name#123`. */
  issue?: string;
  activeAt: number;
  startedAt?: number;
  snoozedUntil?: number;
  /** Until then, its session is to end as soon as it is idle. */
  quitBy?: number;
  closedAt?: number;
  /** `digest` stands for the work as it was handed off. */
  handoff?: { to: string; digest: string; notes?: string; isAccepted: boolean };
  /** The coordinator's: the green pull requests that it has seen. */
  seen?: string[];
}

export interface Message {
  id: number;
  at: number;
  sender: string;
  recipient: string;
  topic: string;
  text: string;
  readAt: number | null;
}

const SCHEMA = `
CREATE TABLE journal (id INTEGER PRIMARY KEY, at INTEGER, event TEXT, unitId TEXT, text TEXT);
CREATE TABLE lanes (id TEXT PRIMARY KEY COLLATE NOCASE, data TEXT NOT NULL);
CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, at INTEGER, sender TEXT, recipient TEXT, topic TEXT, text TEXT, readAt INTEGER);
CREATE INDEX unread ON messages (recipient) WHERE readAt IS NULL;`;

export const coordinates = ({ role, repo, others = [] }: Lane, wanted: string | undefined): boolean =>
  role === "repo" && [repo, ...others].includes(wanted);

const isBoard = (dir: string): boolean => existsSync(storeFile(join(dir, STATE)));
const above = (dir: string): string | undefined =>
  isBoard(dir) ? dir : dirname(dir) === dir ? undefined : above(dirname(dir));

export class Board {
  readonly dir: string;
  readonly db: Database;

  /** The folder that is named, else the one around `cwd`, else the user's own. Only `create` makes a named one. */
  constructor(cwd: string, named = process.env.GSD_LANES, create = false) {
    this.dir = realLocation(named ? resolve(cwd, named) : (above(cwd) ?? join(gsdHome(), "lanes")));
    if (named && !create && !isBoard(this.dir)) {
      throw new UserError(`${this.dir} has no lanes. Make it a coordination folder with \`gsd lanes init ${named}\`.`);
    }
    this.db = new Database(join(this.dir, STATE), true, [SCHEMA]);
    if (!this.find(COORDINATOR))
      this.add({ id: COORDINATOR, role: "coordinator", path: this.dir, activeAt: Date.now() });
  }

  write(sql: string, ...values: (string | number)[]): void {
    this.db.change({ event: "lanes" }, () => this.db.run(sql, ...values));
  }

  file(name: string): string {
    return join(this.db.stateDir, name);
  }

  all(): Lane[] {
    return this.db.all<{ data: string }>("SELECT data FROM lanes ORDER BY rowid").map(({ data }) => JSON.parse(data));
  }

  open(): Lane[] {
    return this.all().filter(({ closedAt }) => !closedAt);
  }

  find(id = ""): Lane | undefined {
    const wanted = id.replace(/^coordinator$/i, COORDINATOR);
    const row = this.db.get<{ data: string }>("SELECT data FROM lanes WHERE id = ?", wanted);
    return row && JSON.parse(row.data);
  }

  get(id: string | undefined, mayBeClosed = false): Lane {
    const lane = this.find(id);
    const ids = (): string[] => this.all().map((each) => each.id);
    if (!lane) throw new UserError(`Name one of these lanes: ${listed(ids(), 20)}.`);
    if (lane.closedAt && !mayBeClosed)
      throw new UserError(`${lane.id} is closed. \`gsd lanes resume ${lane.id}\` opens it.`);
    return lane;
  }

  add(lane: Lane): void {
    this.write("INSERT OR IGNORE INTO lanes VALUES (?, ?)", lane.id, JSON.stringify(lane));
  }

  /** Null removes a field. */
  update(id: string, change: { [Key in keyof Lane]?: Lane[Key] | null }): void {
    this.write("UPDATE lanes SET data = json_patch(data, ?) WHERE id = ?", JSON.stringify(change), id);
  }

  /** Whom a lane reports to. */
  parentOf({ role, repo }: Lane, lanes = this.open()): string | undefined {
    const lead = role === "lane" && lanes.find((other) => coordinates(other, repo));
    return role === "coordinator" ? undefined : lead ? lead.id : COORDINATOR;
  }

  /** By lane. */
  sessions(): Map<string, OpenChat> {
    return new Map(openChats().flatMap((chat) => (chat.lane?.[0] === this.dir ? [[chat.lane[1], chat]] : [])));
  }

  send(sender: string, recipient: string, topic: string, text: string): void {
    if (text.length + topic.length > MESSAGE_CHARS) {
      throw new UserError(`A message may have ${MESSAGE_CHARS} characters. Put the rest in a file, and name it.`);
    }
    // Two agents that keep answering each other would spend without end.
    const recent = this.db.all("SELECT 1 FROM messages WHERE sender = ? AND at > ?", sender, Date.now() - UNIT_MS.h);
    if (this.find(sender) && recent.length >= MESSAGES_AN_HOUR) {
      throw new UserError(`${sender} has sent ${MESSAGES_AN_HOUR} messages within an hour, which is the limit.`);
    }
    const insert = "INSERT INTO messages (at, sender, recipient, topic, text) VALUES (?, ?, ?, ?, ?)";
    this.write(insert, Date.now(), sender, recipient, topic, text);
  }

  unread(id: string): Message[] {
    return this.db.all("SELECT * FROM messages WHERE recipient = ? AND readAt IS NULL ORDER BY id", id);
  }

  /** The newest, of one lane or of all, oldest first. */
  messages(id: string | undefined, most = -1): Message[] {
    const query = "SELECT * FROM messages WHERE ?1 IS NULL OR ?1 IN (sender, recipient) ORDER BY id DESC LIMIT ?2";
    return this.db.all<Message>(query, id ?? null, most).reverse();
  }

  markRead(ids: number[]): void {
    for (const id of ids) this.write("UPDATE messages SET readAt = ? WHERE id = ?", Date.now(), id);
  }

  /** Forgets what was read long ago. */
  prune(): void {
    this.write("DELETE FROM messages WHERE readAt < ?", Date.now() - KEPT_MS);
    this.write("DELETE FROM journal");
  }
}
