// Needs npm's registry, for typescript-language-server.
import { readFileSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { call, write } from "../support/model.ts";
import { newProject, put } from "../support/project.ts";
import { installed, load, openKits } from "../support/tools.ts";

const modules = installed("typescript-language-server@6.1.0", "typescript@5.9.3");
const PATH = `${modules}/.bin:${process.env.PATH}`;
const FILES = {
  "tsconfig.json": '{"compilerOptions":{"strict":true,"noEmit":true,"types":[]},"include":["src"]}',
  "src/math.ts":
    "// add is here\n/** Sums two. */\nexport function add(a: number, b: number): number {\n  return a + b;\n}\n",
  "src/my use.ts": '\ufeffimport { add } from "./math";\r\nexport const é = ["😀", add(1, 2)];\r\n',
};

test.each([
  ["typescript-language-server", modules],
  ["TypeScript 7's own server", resolve("node_modules")],
])("%s finds definitions, references, types and errors, and renames", async (_, dependencies) => {
  const { use, cwd, toolbox, host } = await openKits([], { files: FILES, env: { PATH } });
  symlinkSync(dependencies, join(cwd, "node_modules"));
  await use("load", { names: ["lsp"] });
  const ask = (action, path, fields = {}) => use("lsp", { action, path, symbol: "add", ...fields });
  expect(await ask("definition", "src/my use.ts", { line: 2 })).toBe(
    "src/math.ts:3 export function add(a: number, b: number): number {",
  );
  expect(await ask("references", "src/math.ts")).toContain('src/my use.ts:2 export const é = ["😀", add(1, 2)];');
  expect(await ask("hover", "src/math.ts")).toMatch(/add\(a: number, b: number\): number.*Sums two/s);
  expect(await ask("symbols", "src/math.ts")).toMatch(/^add:\d/);
  expect(await ask("diagnostics", "src/math.ts")).toBe("No errors or warnings.");

  put(join(cwd, "src/bad.ts"), 'import { add } from "./math";\nadd("1", 2);\n');
  const [{ text }] = await toolbox.afterEdit(join(cwd, "src/bad.ts"), host.signal);
  expect(text).toMatch(/src\/bad.ts:2:5 error: Argument of type 'string'/);
  put(join(cwd, "src/bad.ts"), '\n\nimport { add } from "./math";\nadd(1, 2);\n');
  expect(await ask("rename", "src/math.ts", { newName: "sum" })).toContain("Renamed in 3 files");
  expect(readFileSync(join(cwd, "src/my use.ts"), "utf8")).toBe(FILES["src/my use.ts"].replaceAll("add", "sum"));
  expect(await ask("diagnostics", "src/bad.ts")).toBe("No errors or warnings.");
  expect(await ask("hover", "src/bad.ts")).toContain('"add" is not a name in that file');
  expect(await ask("hover", "README.md")).toContain("No language server");
  expect(await ask("hover", "../other.ts")).toMatch(/^ERROR/);
});

test("a server that only pushes its diagnostics is waited for, and one that ends is reported", async () => {
  const pyright = join(installed("pyright@1.1.405"), ".bin/pyright-langserver");
  const servers = {
    python: { command: [pyright, "--stdio"], extensions: [".py"] },
    text: { command: ["bash", "-c", "echo no licence >&2"], extensions: ["txt"] },
  };
  const { use, cwd } = await openKits(["lsp"], {
    files: { "a.py": "x: int = 'a'\n", "a.txt": "" },
    preferences: { "lsp.servers": servers },
  });
  expect(await use("lsp", { action: "diagnostics", path: "a.py" })).toMatch(/^a.py:1:10 error/);
  put(join(cwd, "a.py"), "x: int = 1\n");
  expect(await use("lsp", { action: "diagnostics", path: "a.py" })).toBe("No errors or warnings.");
  expect(await use("lsp", { action: "diagnostics", path: "a.txt" })).toBe("ERROR bash has ended. no licence");
});

test("a worker and the chat both see the errors of a file that they write", async () => {
  const steps = [
    [load("lsp")],
    [write("src/n.ts", "export const n: string = 1;\n")],
    [call("bash", { command: "rm src/n.ts" })],
  ];
  const project = await newProject({
    files: FILES,
    env: { PATH },
    script: ({ type, turn }) => (type === "execute-task" ? steps[turn] : type ? undefined : (steps[turn] ?? "Done")),
  });
  await project.auto();
  await project.gsd(0, "-p", "Write it");
  for (const type of ["execute-task", undefined]) {
    expect(project.model.of(type)[2].news).toContain("src/n.ts:1:14 error: Type 'number' is not assignable");
  }
});
