import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { createAdaptorServer } from "@hono/node-server";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { secureHeaders } from "hono/secure-headers";
import Type, { type Static, type TSchema } from "typebox";
import { Check } from "typebox/schema";
import type { Context } from "../../commands/command.ts";
import { folderAt } from "../../commands/handlers/report.ts";
import { loadPreferences } from "../../config/preferences.ts";
import { UserError } from "../../core/stops.ts";
import { messageOf } from "../../core/text.ts";
import { findProject } from "../../git/project.ts";
import { openInBrowser } from "../../remote/desktop.ts";
import { asset, documentOf } from "../../report/html/pages.tsx";
import { Desk } from "./desk.ts";
import { readView, VIEWS, type Views } from "./views.ts";

/** A command's words become a process's arguments, and Linux takes 128 KiB for one. */
const BODY_BYTES = 120_000;
const LOOPBACK = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/;
const SELF = ["'self'"];
const POLICY = { defaultSrc: SELF, baseUri: ["'none'"], formAction: ["'none'"], frameAncestors: ["'none'"] };
const HEAD =
  '<title>gsd</title><link rel="icon" href="/icon.svg"><link rel="stylesheet" href="/style.css"><script type="module" src="/app.js"></script>';
const ICON =
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><rect width="16" height="16" rx="4" fill="#3d5bd9"/><path d="m4 8 3 3 5-6" fill="none" stroke="#fff" stroke-width="2"/></svg>';

const WORD = Type.String({ pattern: "^[^\\x00]*$" });
const RUN = Type.Object({ command: WORD, words: Type.Array(WORD) });
const REPLY = Type.Object({ id: Type.Number(), value: Type.Optional(Type.String()) });

type Options = Parameters<NonNullable<Context["serveWeb"]>>[0];

const secret = (): string => randomBytes(32).toString("base64url");
/** Only digests are compared, so the time that it takes tells nothing. */
const digest = (text = ""): string => createHash("sha256").update(text).digest("hex");

async function bodyOf<Schema extends TSchema>(request: Request, schema: Schema): Promise<Static<Schema>> {
  const body: unknown = await request.json().catch(() => undefined);
  if (!Check(schema, body)) throw new UserError("That request is not of the form that this address takes.");
  return body as Static<Schema>;
}

/** `invite` gives the one token that is valid. `onUsed` is called once it has been traded for a session. */
function createApp({ cwd, origin }: Options, onUsed: () => void): { app: Hono; invite(): string } {
  const sessions = new Set<string>();
  const desks = new Map<string, Desk>();
  let token = secret();
  const folderOf = (path = "."): string => {
    const folder = folderAt(cwd, path);
    return desks.has(folder) ? folder : (findProject(folder)?.root ?? folder);
  };
  const deskOf = (path: string | undefined): Desk => {
    const folder = folderOf(path);
    return desks.get(folder) ?? (desks.set(folder, new Desk(folder)).get(folder) as Desk);
  };

  const app = new Hono();
  app.onError((error, c) => c.json({ error: messageOf(error) }, error instanceof UserError ? 400 : 500));
  app.use(secureHeaders({ contentSecurityPolicy: POLICY, strictTransportSecurity: false }), async (c, next) => {
    const [host = "", from] = [c.req.header("host"), c.req.header("origin")];
    const isLocal = LOOPBACK.test(host);
    const isOurHost = isLocal || (origin !== undefined && host === new URL(origin).host);
    const isOurPage = from === undefined || from === origin || (isLocal && from === `http://${host}`);
    if (!isOurHost || !isOurPage)
      return c.json({ error: "This is not an address that gsd answers at. For a tunnel, give --origin." }, 403);
    c.header("cache-control", "no-store");
    return next();
  });
  app.get("/", (c) => c.html(documentOf(HEAD, "")));
  app.get("/app.js", (c) => c.body(asset("app.js"), 200, { "content-type": "text/javascript; charset=utf-8" }));
  app.get("/style.css", (c) => c.body(asset("style.css"), 200, { "content-type": "text/css; charset=utf-8" }));
  app.get("/icon.svg", (c) => c.body(ICON, 200, { "content-type": "image/svg+xml" }));

  // No cookie, as a browser sends those to every port of this host.
  app.use("/api/*", async (c, next) => {
    const given = digest(c.req.header("authorization")?.replace(/^Bearer /, ""));
    const isValid = c.req.path === "/api/session" ? given === digest(token) : sessions.has(given);
    return isValid ? next() : c.json({ error: "Open the latest link that `gsd --web` has printed." }, 401);
  });
  const tooLong = "That is more than 120 kB. Save a long spec as a file, and give its path.";
  app.use("/api/*", bodyLimit({ maxSize: BODY_BYTES, onError: (c) => c.json({ error: tooLong }, 413) }));
  app.post("/api/session", (c) => {
    const session = secret();
    sessions.add(digest(session));
    token = secret();
    onUsed();
    return c.json({ session });
  });
  app.get("/api/pulse", async (c) =>
    c.json(await deskOf(c.req.query("project")).pulse(c.req.query("known"), c.req.raw.signal)),
  );
  app.get("/api/view/:name", async (c) => {
    const name = c.req.param("name");
    if (!Object.hasOwn(VIEWS, name)) throw new UserError(`There is no view "${name}".`);
    return c.json((await readView(name as keyof Views, folderOf(c.req.query("project")), c.req.query())) as object);
  });
  app.post("/api/run", async (c) => {
    const { command, words } = await bodyOf(c.req.raw, RUN);
    return c.json(await deskOf(c.req.query("project")).run(command, words));
  });
  app.post("/api/reply", async (c) => {
    const { id, value } = await bodyOf(c.req.raw, REPLY);
    deskOf(c.req.query("project")).reply(id, value);
    return c.json({});
  });
  app.post("/api/end", async (c) => {
    deskOf(c.req.query("project")).end((await bodyOf(c.req.raw, REPLY)).id);
    return c.json({});
  });
  return { app, invite: () => token };
}

export async function serveWeb(options: Options, { say, signal, isAttended }: Context): Promise<void> {
  const { port = 0, noOpen } = options;
  const origin = options.origin && URL.parse(options.origin)?.origin;
  if (options.origin && !origin?.startsWith("http"))
    throw new UserError(`--origin takes an address such as https://box.example, not "${options.origin}".`);
  if (port > 65_535) throw new UserError("--port must be from 1 to 65535.");
  const { values } = loadPreferences(undefined);
  const { app, invite } = createApp({ ...options, origin }, () =>
    say(`That link is used up. For another browser: ${link()}`),
  );
  const server = createAdaptorServer({ fetch: app.fetch, overrideGlobalObjects: false });
  const link = (): string =>
    `${origin ?? `http://127.0.0.1:${(server.address() as AddressInfo).port}`}/#token=${invite()}`;
  await once(server.listen(port, "127.0.0.1"), "listening").catch((error) => {
    throw new UserError(`Port ${port} cannot be used (${error.code}). Choose another with --port, or leave that out.`);
  });
  say(`Open ${link()}\nThe link works once. Ctrl-C ends the web interface.`);
  if (isAttended && !noOpen) openInBrowser(values, link());
  if (!signal.aborted) await once(signal, "abort");
  server.close();
}
