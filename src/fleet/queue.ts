/** A connection to the fleet's database. Queueing, heartbeats, expiry and retries are pg-boss's. */
import { hash } from "node:crypto";
import { join } from "node:path";
import { type ConstructorOptions, PgBoss } from "pg-boss";
import { debug } from "../config/debug.ts";
import { PACKAGE_DIR, readText } from "../config/paths.ts";
import { UserError } from "../core/stops.ts";
import { messageOf } from "../core/text.ts";
import type { Workshop } from "../engine/workshop.ts";
import type { Secrets } from "../guard/secrets.ts";
import type { Step } from "./wire.ts";

const QUEUES = ["work", "check", "tree", "news", "orders"] as const;
const DAY_SECONDS = 86_400;

export interface Peer {
  project: string;
  version: string;
  name: string;
  /** Absent for a coordinator. */
  jobs?: number;
}

/** As text, because PostgreSQL's own JSON refuses a NUL character. */
export type Packed = { json: string };

export const unpack = <T>({ json }: Packed): T => JSON.parse(json);

/** Two builds of one release may differ, so the commit counts too. */
function ownVersion(): string {
  const read = (file: string): Record<string, string> => JSON.parse(readText(join(PACKAGE_DIR, file)) ?? "{}");
  return [read("package.json").version, read("build/gsd/origin.json").commit?.slice(0, 10)].filter(Boolean).join("+");
}

/** A failed connection may be an aggregate with a code and no message. */
export const causeOf = (error: unknown): string => messageOf(error) || String((error as { code?: string }).code);

/** The address with no password, which is all of it that is ever shown or stored. */
export function publicAddress(given: string): string {
  const url = URL.parse(given);
  if (!url || !/^postgres(ql)?:$/.test(url.protocol)) {
    throw new UserError(
      "A fleet is named by a URL such as postgres://user@host:5432/database. Check --fleet or GSD_FLEET_URL.",
    );
  }
  // Such a sign ends the host early, and the rest of the password would be shown as part of the address.
  if (/^[^/]*\/\/[^/?#]*(\/[^?]*|\?[^=]*|.*#.*)@/.test(given)) {
    throw new UserError("In the fleet's URL, write a password's / as %2F, ? as %3F, # as %23 and @ as %40.");
  }
  url.password = "";
  for (const name of ["password", "sslpassword"]) if (url.searchParams.has(name)) url.searchParams.delete(name);
  return url.href;
}

export class Queue {
  readonly boss: PgBoss;
  readonly self: Peer;
  readonly address: string;
  private readonly secrets: Secrets;

  constructor({ secrets }: Workshop, url: string, self: Omit<Peer, "version">) {
    this.address = publicAddress(url);
    secrets.addFleetUrl(url);
    this.secrets = secrets;
    this.self = { ...self, version: ownVersion() };
    const isWorker = self.jobs !== undefined;
    this.boss = new PgBoss({
      connectionString: url,
      schema: "gsd",
      max: 3,
      connectionTimeoutMillis: 10_000,
      query_timeout: 30_000,
      instanceName: JSON.stringify(this.self),
      instanceHeartbeatSeconds: 5,
      supervise: !isWorker,
      superviseIntervalSeconds: 2,
      monitorIntervalSeconds: 2,
      schedule: false,
      useListenNotify: true,
      openTelemetry: { enabled: false },
    } as ConstructorOptions);
    // pg-boss connects again by itself, and each call that fails meanwhile tells its own caller.
    this.boss.on("error", (error) => debug(`fleet ${causeOf(error)}`));
  }

  async open(): Promise<this> {
    try {
      await this.boss.start();
      const kept = { retentionSeconds: 7 * DAY_SECONDS, deleteAfterSeconds: 7 * DAY_SECONDS };
      for (const queue of QUEUES) await this.boss.createQueue(this.nameOf(queue), { ...kept, notify: true });
      return this;
    } catch (error) {
      await this.close();
      const advice = "Check that PostgreSQL is running there, and give the whole URL with --fleet or GSD_FLEET_URL.";
      const cause = causeOf(error).replace(/^SASL: .*password must be a.*/, "it needs a password");
      throw new UserError(`The fleet's database at ${this.address} cannot be used: ${cause}\n${advice}`);
    }
  }

  /** A worker never sees the jobs of another project or version. */
  nameOf(queue: Step["lane"] | "news" | "orders"): string {
    return `${hash("sha256", this.self.project + this.self.version).slice(0, 16)}/${queue}`;
  }

  pack(value: unknown): Packed {
    return { json: this.secrets.mask(JSON.stringify(value)) };
  }

  /** The project's living coordinators and workers, of any version. */
  async peers(): Promise<Peer[]> {
    const living = (await this.boss.getInstances({ limit: 100_000 })).filter(({ live }) => live);
    // One that was killed and started again is listed twice for a while.
    const distinct = new Map(living.map(({ host, name }) => [host + name, name ?? "null"]));
    const peers = [...distinct.values()].map((name): Peer | null => JSON.parse(name));
    return peers.filter((peer): peer is Peer => peer?.project === this.self.project);
  }

  /** Why each of these cannot work with this process. */
  mismatches(peers: Peer[]): string[] {
    const own = this.self.version;
    return peers
      .filter(({ version }) => version !== own)
      .map(({ name, version }) => `${name} runs gsd ${version} and this is ${own}. Install the same version on both.`);
  }

  /** What keeps this worker from being of use. */
  troubles(): Promise<string[]> {
    return this.peers().then(
      (peers) => this.mismatches(peers.filter(({ jobs }) => !jobs)),
      (error) => [`The fleet's database at ${this.address} cannot be used (${causeOf(error)}). Trying again.`],
    );
  }

  close(): Promise<void> {
    return this.boss.stop({ graceful: false }).catch((error) => debug(`fleet ${causeOf(error)}`));
  }
}
