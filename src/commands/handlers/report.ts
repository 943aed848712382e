import { existsSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import { replaceFile } from "../../config/edit.ts";
import { readText } from "../../config/paths.ts";
import { loadPreferences } from "../../config/preferences.ts";
import { UserError } from "../../core/stops.ts";
import { plural } from "../../core/text.ts";
import { locate } from "../../guard/paths.ts";
import { Secrets } from "../../guard/secrets.ts";
import { openInBrowser } from "../../remote/desktop.ts";
import { indexPage, MARK, reportPage } from "../../report/html/pages.tsx";
import { milestoneInHand } from "../../report/outlook.ts";
import { reportOf } from "../../report/pictures.ts";
import { type Context, handler } from "../command.ts";
import { type Opened, readStore } from "../open-store.ts";
import { saying } from "../shown.ts";

const IGNORED = "/.gitignore\n/index*.html\n/[MQ][0-9]*.html\n";

export async function writeReports({ project, store }: Opened, ids: string[]) {
  const folder = join(project.root, ".gsd/reports");
  const name = basename(project.root);
  const secrets = new Secrets(process.env, project.root);
  /** A file of that name that somebody else wrote stays as it is. */
  const fileOf = (stem: string): string =>
    readText(join(folder, `${stem}.html`))?.includes(MARK) === false ? `${stem}.gsd.html` : `${stem}.html`;
  const write = (stem: string, page: string): string => {
    replaceFile(join(folder, fileOf(stem)), page);
    return join(folder, fileOf(stem));
  };
  if (!existsSync(join(folder, ".gitignore"))) replaceFile(join(folder, ".gitignore"), IGNORED);
  const masked = <T>(data: T): T =>
    JSON.parse(JSON.stringify(data, (_, value) => (typeof value === "string" ? secrets.mask(value) : value)));
  const [memories, index] = [store.memories.all(), fileOf("index")];
  const files = ids.map((id) => write(id, reportPage(name, index, masked(reportOf(store, id, memories)))));
  const rows = store.milestones.heads().map((head) => ({
    ...head,
    spend: store.attempts.spend(head.id),
    file: existsSync(join(folder, fileOf(head.id))) ? fileOf(head.id) : undefined,
  }));
  return { files, index: write("index", indexPage(name, masked(rows), masked(memories))) };
}

type ReportArgs = { milestone?: string; html?: boolean; all?: boolean; noOpen?: boolean };

export const report = handler({
  async run({ milestone, html, all, noOpen }: ReportArgs, { cwd, isAttended, isHeadless }: Context) {
    const opened = await readStore(cwd);
    const { store, project } = opened;
    const heads = store.milestones.heads();
    if (heads.length === 0) throw new UserError("There is no milestone to report on. Start one: gsd auto <spec>");
    const only = (milestone || (html && !all)) && milestoneInHand(store, milestone);
    const written = await writeReports(opened, only ? [only] : heads.map(({ id }) => id));
    const main = (only && written.files[0]) || written.index;
    if (isAttended && !isHeadless && !noOpen)
      openInBrowser(loadPreferences(project.root).values, pathToFileURL(main).href);
    return { ...written, main };
  },
  render: ({ files, main }) => `Wrote ${plural(files.length, "report")}: ${main}`,
});

export function folderAt(cwd: string, path: string): string {
  const folder = locate(path, cwd);
  if (!existsSync(folder) || !statSync(folder).isDirectory()) throw new UserError(`${folder} is not a folder.`);
  return folder;
}

type WebArgs = { path?: string; port?: number; origin?: string; noOpen?: boolean };

export const web = saying(async ({ path = ".", ...options }: WebArgs, { cwd, serveWeb }) => {
  if (!serveWeb) throw new UserError("Start it from a terminal: gsd --web");
  await serveWeb({ ...options, cwd: folderAt(cwd, path) });
  return "The web interface has ended. Runs that it started go on; `gsd stop` ends one.";
});
