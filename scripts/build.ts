/** Bundles gsd and Pi into `build/gsd`, with the files that Pi looks for beside its code. */

import { spawnSync } from "node:child_process";
import { cpSync, globSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { resolve, sep } from "node:path";
import { type BuildOptions, build, type Plugin } from "rolldown";

const OUT = "build/gsd";
const PI = "node_modules/@earendil-works/pi-coding-agent";
const PI_ASSETS = [
  "docs",
  "README.md",
  "dist/core/export-html",
  "dist/modes/interactive/theme",
  "dist/modes/interactive/assets",
];

interface Manifest {
  name: string;
  version: string;
  license?: string;
  author?: string | { name: string };
  dependencies?: Record<string, string>;
}

const manifestOf = (folder: string): Manifest => JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));

/** The licence of every package that went into the bundle. */
function notices(inputs: string[]): string {
  const folders = new Set(
    inputs.flatMap((path) => /^[^\0]*node_modules\/(@[^/]+\/)?[^/]+/.exec(path.replaceAll(sep, "/"))?.[0] ?? []),
  );
  const entries = [...folders].sort().map((folder) => {
    const { name, version, license, author } = manifestOf(folder);
    const texts = globSync("{[Ll][Ii][Cc][Ee][Nn],NOTICE}*", { cwd: folder }).map((file) =>
      readFileSync(`${folder}/${file}`, "utf8").trim(),
    );
    const holder = (typeof author === "object" ? author.name : author) ?? `the authors of ${name}`;
    const standard = `Copyright ${holder}. The package ships no licence file; the standard text of ${license} applies.`;
    return [`${name} ${version} (${license})`, ...(texts.length > 0 ? texts : [standard])].join("\n\n");
  });
  return `gsd's bundle contains these packages.\n\n${entries.join(`\n\n${"-".repeat(80)}\n\n`)}\n`;
}

/** Gives the files that went into it. Names are kept, so that a stack trace can be read. */
async function bundle({ output, ...options }: BuildOptions): Promise<string[]> {
  const result = await build({
    platform: "node",
    ...options,
    output: { dir: OUT, minify: { mangle: false }, charset: "ascii", comments: false, ...output },
  });
  return result.output.flatMap((file) => (file.type === "chunk" ? file.moduleIds : []));
}

const piSchemas: Plugin = {
  name: "pi-schemas",
  resolveId: {
    filter: { id: /^typebox\/compile$/ },
    handler: (_, importer = "") =>
      /pi-coding-agent.*\b(theme-schema|keybindings|model-config)\.js$/.test(importer)
        ? resolve("src/agent/pi-schemas.ts")
        : null,
  },
};

// cosmiconfig names the TypeScript compiler for a loader that we replace.
const UNBUNDLED = [...Object.keys(manifestOf(".").dependencies ?? {}), "typescript"];

rmSync("build", { recursive: true, force: true });
const inputs = await Promise.all([
  bundle({
    input: { main: "src/ui/cli/main.ts", "image-resize-worker": `${PI}/dist/utils/image-resize-worker.js` },
    external: new RegExp(`^(${UNBUNDLED.join("|")})(/|$)`),
    // Pi calls `import.meta.resolve` only where it is not bundled.
    transform: { define: { PI_BUNDLED_NODE: "true", "import.meta.resolve": "undefined" } },
    plugins: [piSchemas],
    checks: { ineffectiveDynamicImport: false },
    output: {
      // Node loads it in about half the time that it takes for ES modules.
      format: "cjs",
      strict: true,
      // The command table, the store and what reads it are one file, as nearly every command loads them.
      codeSplitting: {
        groups: [{ name: "base", test: /src.(ui.cli.(parse|context|ending)|commands.handlers.(query|reading))\.ts$/ }],
      },
    },
  }),
  bundle({
    input: { "web/app": "src/ui/web/app/app.tsx" },
    platform: "browser",
    // The core's text helpers import this for one function, which the page does not use.
    external: "node:util",
    treeshake: { moduleSideEffects: "no-external" },
  }),
  // Pi loads this worker from a data URL, where it can import no package.
  bundle({
    input: { "codemode-worker": `${PI}/dist/extensions/codemode/worker.js` },
    output: { codeSplitting: false },
  }),
]);

cpSync("src/report/html/style.css", `${OUT}/web/style.css`);
const isAsset = (path: string): boolean => !/\.(map|ts)$|docs.images/.test(path);
for (const folder of PI_ASSETS) cpSync(`${PI}/${folder}`, `${OUT}/${folder}`, { recursive: true, filter: isAsset });
for (const folder of globSync("native/*/prebuilds", { cwd: "node_modules/@earendil-works/pi-tui" })) {
  cpSync(`node_modules/@earendil-works/pi-tui/${folder}`, `${OUT}/${folder}`, { recursive: true });
}
const dark = JSON.parse(readFileSync(`${PI}/dist/modes/interactive/theme/dark.json`, "utf8"));
const colors = Object.fromEntries(Object.keys(dark.colors).map((token) => [token, ""]));
writeFileSync(`${OUT}/no-color.json`, JSON.stringify({ name: "no-color", colors }));
// `gsd update` goes back to where this copy came from. A password in the address is left out.
const git = (...args: string[]): string => spawnSync("git", args, { encoding: "utf8" }).stdout?.trim();
const url = git("remote", "get-url", "origin")?.replace(/(?<=^https?:\/\/)[^/]*@/, "");
writeFileSync(`${OUT}/origin.json`, JSON.stringify({ url: url || undefined, commit: git("rev-parse", "HEAD") }));
// Pi takes its name and folders from this file. The version is Pi's own, as it sends that to providers.
const piManifest = {
  name: "gsd",
  version: manifestOf(PI).version,
  type: "commonjs",
  piConfig: { name: "gsd", configDir: ".gsd" },
};
writeFileSync(`${OUT}/package.json`, JSON.stringify(piManifest));
writeFileSync("build/THIRD-PARTY-NOTICES.txt", notices(inputs.flat()));
