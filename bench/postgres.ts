/** A throwaway PostgreSQL cluster on a loopback port of its own, from Debian's package. */
import { execFile, execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { chownSync, globSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

export interface Postgres {
  url: string;
  password: string;
  start(): Promise<unknown>;
  /** As in a power cut: the next start has to recover. */
  crash(): Promise<unknown>;
  sql(query: string): Promise<string>;
  remove(): Promise<void>;
}

export const postgresFolder = (): string | undefined => globSync("/usr/lib/postgresql/*/bin").sort().at(-1);

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

export async function startPostgres(): Promise<Postgres> {
  const programs = postgresFolder();
  if (!programs) throw new Error("PostgreSQL was not found. Install Debian's package: apt-get install postgresql");
  const folder = mkdtempSync(join(tmpdir(), "gsd-postgres-"));
  const [data, port, password] = [join(folder, "data"), await freePort(), randomUUID()];
  // PostgreSQL refuses to run as root.
  const idOf = (flag: string): number => Number(execFileSync("id", [flag, "nobody"]));
  const owner = process.getuid?.() === 0 ? { uid: idOf("-u"), gid: idOf("-g") } : undefined;
  if (owner) chownSync(folder, owner.uid, owner.gid);
  const run = async (program: string, ...args: string[]): Promise<string> =>
    (
      await promisify(execFile)(join(programs, program), args, { ...owner, cwd: folder, env: {}, maxBuffer: 1 << 28 })
    ).stdout.trim();
  writeFileSync(join(folder, "password"), password, { mode: 0o644 });
  await run("initdb", "-D", data, "-U", "gsd", "-E", "UTF8", "-A", "scram-sha-256", "--pwfile=password", "--no-sync");
  const settings = `-p ${port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=`;
  const url = `postgres://gsd:${password}@127.0.0.1:${port}/postgres`;
  const postgres: Postgres = {
    url,
    password,
    start: () => run("pg_ctl", "start", "-D", data, "-l", "log", "-o", settings),
    crash: () => run("pg_ctl", "stop", "-D", data, "-m", "immediate"),
    sql: (query) => run("psql", "-XAt", "-c", query, url),
    async remove() {
      // It may be down already.
      await postgres.crash().catch(() => undefined);
      rmSync(folder, { recursive: true, force: true });
    },
  };
  await postgres.start();
  return postgres;
}
