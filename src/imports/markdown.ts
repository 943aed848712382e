/** Reads GSD 2's markdown, in the nested layout and the flat one. */
import { numbered, tidyId } from "../core/ids.ts";
import { listed, unique } from "../core/text.ts";
import { blocks } from "../views/document.ts";
import { byName } from "../views/folder.ts";
import { dependsOf, type Item, linesOf, pathsOf, pointsOf, readOutline, sectionOf, titleOf } from "../views/outline.ts";
import { bodyOf, frontValue, textsOf } from "./front-matter.ts";
import type { OldMilestone, OldSlice, OldTask } from "./plan.ts";

/** The paths of a project's plan files, and their text. */
export interface Tree {
  paths: string[];
  read(path: string): string;
}

const KIND =
  /(?:^|-)(ROADMAP|CONTEXT-DRAFT|CONTEXT|RESEARCH|VALIDATION|SUMMARY|PLAN|PARKED|CONTINUE|META)\.(?:md|json)$/i;
export const MILESTONE_ID = /\bM\d+(?:-[a-z0-9]{6}\b)?/g;

/** The id that a folder's name gives. Six letters may be a name as well as a suffix, so its files are asked too. */
function idOf(folder: string, paths: string[], { read }: Tree): string | undefined {
  const [, layout, number, suffix] = /^\.gsd\/(\w+)\/M?(\d+)(?:-([a-z0-9]{6})(?=$|-))?/i.exec(folder) ?? [];
  if (!number) return undefined;
  const plain = numbered("M", Number(number), 3);
  const full = `${plain}-${suffix?.toLowerCase()}`;
  const hasBareNames = layout === "milestones" && !paths.some((path) => path.startsWith(`${folder}/${plain}-`));
  const isSuffix =
    suffix &&
    ((/\d/.test(suffix) && /[a-z]/i.test(suffix) && hasBareNames) ||
      paths.slice(0, 40).some((path) => path.slice(folder.length).includes(full) || read(path).includes(full)));
  return isSuffix ? full : plain;
}

/** What a file is: `ROADMAP`, `S02 PLAN` or `S02/T03 SUMMARY`. */
function keyOf(path: string, { read }: Tree): string | undefined {
  const [, layout, , ...inner] = path.split("/");
  const name = inner.pop() ?? "";
  const kind = KIND.exec(name)?.[1]?.toUpperCase();
  if (!kind || (inner.length > 0 && !/^(slices|tasks|S\d+.*)$/i.test(inner[0] ?? ""))) return undefined;
  const task = /^(?:S\d+-)?(T\d+)-/i.exec(name)?.[1];
  const flatSlice = layout === "phases" ? /^\d+-(\d+)-/.exec(name)?.[1] : undefined;
  const slice =
    (flatSlice && `S${flatSlice}`) ??
    /(?:^|\/)(S\d+)(?=[-/])/i.exec([...inner, name].join("/"))?.[1] ??
    (task && textsOf(frontValue(read(path), "parent"))[0]);
  if (!slice) return task || inner.length > 0 ? undefined : kind;
  return `${tidyId([slice, task].filter(Boolean).join("/"))} ${kind}`;
}

const oneLiner = (summary: string): string => /^\*\*([^\n]*[^:\n])\*\*$/m.exec(bodyOf(summary))?.[1] ?? "";
const withoutTitle = (text: string): string => bodyOf(text).replace(/^# .*\n*/, "");
const withoutStamp = (text: string): string => text.replace(/<!-- gsd:state-version=[^>]*-->/, "").trim();

type Documents = (key: string) => string | undefined;

function taskOf(documents: Documents, sliceId: string, id: string, item: Item | undefined): OldTask {
  const [plan = "", summary] = ["PLAN", "SUMMARY"].map((kind) => documents(`${sliceId}/${id} ${kind}`));
  const lines = linesOf(bodyOf(plan));
  const entry = (item?.text ?? [])
    .join("\n")
    .replace(/^ {1,2}/gm, "")
    .trim();
  const body = withoutTitle(plan);
  const outputs = sectionOf(lines, "Expected Output").match(/`[^`\s]+`/g);
  const all = [...lines, ...linesOf(entry)];
  const doneWhen = item?.fields.get("done when") ?? /\bDone when:\** *(.+)/i.exec(`${entry}\n${body}`)?.[1];
  const squeezed = (text: string): string => text.replace(/\s/g, "");
  return {
    id,
    title: item?.title || titleOf(lines) || titleOf(linesOf(summary ?? "")),
    progress: item?.isTicked || summary !== undefined ? "done" : "open",
    text: [!squeezed(body).includes(squeezed(entry)) && entry, body].filter(Boolean).join("\n\n"),
    files: pathsOf(item?.fields.get("files") ?? outputs?.join()),
    verify: item?.fields.get("verify") || sectionOf(lines, "Verification"),
    doneWhen: pointsOf(doneWhen ?? sectionOf(all, "Must-Haves")),
    summary: oneLiner(summary ?? ""),
  };
}

function sliceOf(documents: Documents, filed: string[], item: Item, remarks: string[]): OldSlice {
  const { id, isTicked } = item;
  const { title, items, rest } = readOutline(documents(`${id} PLAN`) ?? "", "T");
  const entries = new Map(items.map((entry) => [entry.id, entry]));
  const tasks = unique([...entries.keys(), ...filed]).map((task) => taskOf(documents, id, task, entries.get(task)));
  const open = tasks.filter(({ progress }) => progress === "open").map((task) => task.id);
  if (isTicked && open.length > 0) remarks.push(`${id} is ticked and ${listed(open)} are not. All count as finished.`);
  const remark = item.text.join("\n").trim();
  const notes = ["CONTEXT", "CONTINUE"].map((kind) => bodyOf(documents(`${id} ${kind}`) ?? ""));
  return {
    id,
    title: item.title && item.title !== id ? item.title : title,
    progress: isTicked ? "done" : "open",
    demo: (item.fields.get("after this") || sectionOf(rest, "Demo")).replace(/^(after this:\s*)+|^TBD$/i, ""),
    goal: sectionOf(rest, "Goal"),
    depends: dependsOf(item),
    mustHaves: pointsOf(sectionOf(rest, "Must-Haves")),
    background: blocks(remark && `${id}: ${remark}`, ...notes).trim(),
    tasks,
  };
}

/** A milestone's line in `PROJECT.md`, `STATE.md` or the root `ROADMAP.md`. */
function listingsOf(id: string, overview: string[]): string[] {
  const entry = new RegExp(`^\\s*[-*] [^\\p{L}]*(?:x\\] \\**)?${id}\\**:\\** *(.*)$`, "iu");
  return overview.flatMap((line) => entry.exec(line)?.[1] ?? []);
}

function milestoneOf(id: string, paths: string[], tree: Tree, overview: string[]): OldMilestone | undefined {
  const keyed = new Map<string, string>();
  // Of two files with one meaning, that with the plainer name holds.
  for (const path of paths.toSorted((a, b) => b.length - a.length)) keyed.set(keyOf(path, tree) ?? "", path);
  if (!paths.some((path) => /\.md$/i.test(path))) return undefined;
  const documents: Documents = (key) => (keyed.has(key) ? withoutStamp(tree.read(keyed.get(key) ?? "")) : undefined);
  const taskFiles = [...keyed.keys()].sort(byName).flatMap((key) => /^S\d+\/T\d+/.exec(key) ?? []);
  const filed = Map.groupBy(taskFiles, (task) => task.split("/")[0]);

  const remarks: string[] = [];
  const roadmap = documents("ROADMAP");
  const { title, items, rest, unread } = readOutline(roadmap ?? "", "S");
  const tasksOf = ({ id: slice }: Item): string[] =>
    (filed.get(slice) ?? []).map((task) => task.slice(slice.length + 1));
  const slices = items.map((item) => sliceOf(documents, tasksOf(item), item, remarks));
  const strays = unique([...keyed.keys()].flatMap((key) => /^S\d+/.exec(key) ?? [])).filter((slice) =>
    items.every((item) => item.id !== slice),
  );
  if (roadmap && items.length === 0) remarks.push("No slice can be read from its roadmap.");
  else if (strays.length > 0) remarks.push(`The roadmap does not list ${listed(strays)}, whose files are left out.`);

  const summary = /^id: *["']?S\d/m.test(documents("SUMMARY") ?? "") ? undefined : documents("SUMMARY");
  const hasFailed = !summary && /verdict:\W*needs-remediation/i.test(documents("VALIDATION") ?? "");
  const areTicked = items.every(({ isTicked }) => isTicked) && (unread.length === 0 || summary !== undefined);
  const isDone = items.length > 0 ? areTicked && !hasFailed : summary !== undefined;
  const parked = documents("PARKED");
  const hasNoSlices = roadmap && items.length === 0 && strays.length > 0;
  const unreadable = unread[0]
    ? `"${unread[0]}" in its roadmap does not have the form "**S01: Title**"`
    : hasNoSlices && "no slice can be read from its roadmap";
  const contextKey = ["CONTEXT", "CONTEXT-DRAFT"].find((key) => documents(key));
  const context = contextKey && { path: keyed.get(contextKey), text: tree.read(keyed.get(contextKey) ?? "") };
  const listings = listingsOf(id, overview);
  const titles = [
    title,
    ...listings.map((listing) => listing.replace(/\*\*.*| +[–—] .*/, "")),
    ...[context ? context.text : "", summary ?? ""].map((text) => titleOf(linesOf(bodyOf(text)))),
  ];
  const needs = [
    ...textsOf(frontValue(documents("CONTEXT") ?? "", "depends_on")),
    /depends:.*/.exec(listings.join("\n")),
  ];
  return {
    id,
    title: titles.find(Boolean) ?? "",
    progress: isDone ? "done" : parked !== undefined || unreadable ? "parked" : "open",
    reason: (!isDone && unreadable) || textsOf(frontValue(`${parked}\n`, "reason"))[0],
    vision: sectionOf(rest, "Vision"),
    criteria: pointsOf(sectionOf(rest, "Success Criteria")),
    dependsOn: unique(needs.join(" ").match(MILESTONE_ID) ?? []).filter((need) => need !== id),
    context: context || (roadmap && items.length === 0 ? { text: roadmap } : undefined),
    research: documents("RESEARCH"),
    target: /"integrationBranch"\s*:\s*"([^"]+)"/.exec(documents("META") ?? "")?.[1],
    slices,
    paths,
    remarks,
  };
}

/** The milestones of `.gsd/milestones/` and `.gsd/phases/`, less those in `except`. */
export function readMarkdown(tree: Tree, overview: string, except: Set<string>): OldMilestone[] {
  const folders = Map.groupBy(tree.paths, (path) => path.split("/", 3).join("/"));
  const ids = new Map(
    [...folders].map(([folder, paths]) => [folder, paths[0] === folder ? undefined : idOf(folder, paths, tree)]),
  );
  const all = unique(ids.values());
  const owner = (folder: string): string | undefined => {
    const id = ids.get(folder);
    const suffixed = all.filter((other) => other?.startsWith(`${id}-`));
    return /^\.gsd\/phases\/\d+-m\d+$/i.test(folder) && suffixed.length === 1 ? suffixed[0] : id;
  };
  const lines = linesOf(overview);
  return [...Map.groupBy(folders, ([folder]) => owner(folder))].flatMap(([id, own]) => {
    const paths = own.flatMap(([, inside]) => inside);
    return (id && !except.has(id) && milestoneOf(id, paths, tree, lines)) || [];
  });
}
