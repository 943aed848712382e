import { existsSync, globSync, mkdirSync, writeFileSync } from "node:fs";
import { basename, extname, join, resolve } from "node:path";
import { closest, distance } from "fastest-levenshtein";
import { gsdHome, PACKAGE_DIR, readText } from "../config/paths.ts";
import { UserError } from "../core/stops.ts";
import type { Workflow } from "./definition/model.ts";
import { parseWorkflow } from "./definition/parse.ts";

export interface WorkflowFile {
  name: string;
  source: "project" | "global" | "bundled" | "file";
  path: string;
  /** It is reached as `gsd <name>`, and so is left out of the list. */
  isCommand?: boolean;
}

export const FILE = /\.(ya?ml|md)$/i;
const NAME = /^[\p{L}\p{N}][\p{L}\p{N}_.-]{0,80}$/u;
const SECOND_NAMES: Record<string, string> = { feature: "small-feature" };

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
  const names = all.map((file) => file.name);
  const nearest = closest(name, names);
  const hint = distance(name, nearest) <= 3 ? `Did you mean ${nearest}? ` : "";
  throw new UserError(`There is no workflow "${name}". ${hint}\`gsd workflow\` lists them.`);
}

export const loadWorkflow = ({ path }: Pick<WorkflowFile, "path">): Workflow =>
  parseWorkflow(path, readText(path) ?? "");

export function create(folder: string, file: string, text: string): string {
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
