/** Bundles gsd and Pi into `build/gsd`, with the files that Pi looks for beside its code. */

import { spawnSync } from "node:child_process";
import { cpSync, globSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { type BuildOptions, build } from "esbuild";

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
  const folders = new Set(inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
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

const common = {
  bundle: true,
  platform: "node",
  format: "esm",
  target: "node24",
  outdir: OUT,
  minifyWhitespace: true,
  minifySyntax: true,
  metafile: true,
  logLevel: "warning",
  // cosmiconfig names the TypeScript compiler for a loader that we replace.
  external: [...Object.keys(manifestOf(".").dependencies ?? {}), "typescript"],
  define: { PI_BUNDLED_NODE: "true" },
} satisfies BuildOptions;

rmSync("build", { recursive: true, force: true });
const results = await Promise.all([
  build({
    ...common,
    entryPoints: { main: "src/ui/cli/main.ts", "image-resize-worker": `${PI}/dist/utils/image-resize-worker.js` },
    splitting: true,
    plugins: [
      {
        name: "pi-schemas",
        setup: (on) =>
          on.onResolve({ filter: /^typebox\/compile$/ }, ({ importer }) =>
            /pi-coding-agent.*\b(theme-schema|keybindings|model-config)\.js$/.test(importer)
              ? { path: resolve("src/agent/pi-schemas.ts") }
              : undefined,
          ),
      },
    ],
    banner: {
      js: 'import{createRequire as __createRequire}from"node:module";const require=__createRequire(import.meta.url);',
    },
  }),
  build({
    ...common,
    entryPoints: { "web/app": "src/ui/web/app/app.tsx", "web/style": "src/report/style.css" },
    platform: "browser",
    target: "es2024",
    // The core's text helpers import this for one function, which the page does not use.
    plugins: [
      {
        name: "unused",
        setup: (on) => on.onResolve({ filter: /^node:util$/ }, () => ({ external: true, sideEffects: false })),
      },
    ],
  }),
  // Pi loads this worker from a data URL, where it can import no package.
  build({ ...common, external: [], entryPoints: { "codemode-worker": `${PI}/dist/extensions/codemode/worker.js` } }),
]);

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
  type: "module",
  piConfig: { name: "gsd", configDir: ".gsd" },
};
writeFileSync(`${OUT}/package.json`, JSON.stringify(piManifest));
writeFileSync(
  "build/THIRD-PARTY-NOTICES.txt",
  notices(results.flatMap(({ metafile }) => Object.keys(metafile.inputs))),
);
