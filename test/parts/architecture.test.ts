import { globSync, readFileSync } from "node:fs";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { referencePages } from "../../scripts/reference.ts";

const LAYERS = [
  ["core"],
  ["store", "config", "guard"],
  ["agent", "checks", "git", "views"],
  ["tools", "hooks", "imports", "memory", "ship"],
  ["engine"],
  ["care", "demo", "train", "todo", "workflow", "extensions", "steering", "interview", "setup", "remote", "report"],
  ["fleet", "lanes"],
  ["commands"],
  ["ui"],
];
const layerOf = (path) => LAYERS.findIndex((folders) => folders.includes(path.split("/")[1]));

const { metafile } = await build({
  entryPoints: globSync("src/**/*.ts"),
  bundle: true,
  packages: "external",
  external: ["./node_modules/*"],
  platform: "node",
  format: "esm",
  splitting: true,
  outdir: "unused",
  write: false,
  metafile: true,
});
const imports = Object.entries(metafile.inputs).flatMap(([from, input]) =>
  input.imports.map(({ path: to }) => ({ from, to })),
);

test("imports point one way", () => {
  expect(Object.keys(metafile.inputs).filter((path) => layerOf(path) < 0)).toEqual([]);
  expect(imports.filter(({ from, to }) => to.startsWith("src/") && layerOf(to) > layerOf(from))).toEqual([]);
});

test("the core does no I/O", () => {
  const builtIn = imports.filter(({ from, to }) => from.startsWith("src/core/") && to.startsWith("node:"));
  expect([...new Set(builtIn.map(({ to }) => to))].sort()).toEqual(["node:path", "node:util"]);
});

test("only the agent, its tools and the chat import Pi", () => {
  const folders = imports
    .filter(({ to }) => to.startsWith("@earendil-works/"))
    .map(({ from }) => /^src\/(ui\/)?\w+/.exec(from)[0]);
  expect(folders.filter((folder) => !["src/agent", "src/tools", "src/ui/tui"].includes(folder))).toEqual([]);
});

test("the reference pages say what the tables do (npm run docs writes them)", () => {
  for (const [path, content] of referencePages()) expect(readFileSync(path, "utf8")).toBe(content);
});
