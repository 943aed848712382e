// Needs the npm registry. Installs the committed source outside the checkout, with the host's own Node.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, test } from "vitest";
import { temporaryFolder } from "../support/project.ts";

const PATH = process.env.PATH.split(delimiter)
  .filter((folder) => !folder.includes("node_modules"))
  .join(delimiter);
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^npm_(?!config_(registry|cache|userconfig)$)|^(NODE|INIT_CWD)$/.test(name),
);
const npm = (cwd, ...args) =>
  execFileSync("npm", args, { cwd, env: { ...Object.fromEntries(inherited), PATH }, encoding: "utf8", stdio: "pipe" });

const SOURCES = {
  "a packed tarball": ["--ignore-scripts", process.cwd()],
  "a git URL": [`git+file://${process.cwd()}`],
};

test.each(Object.keys(SOURCES))("installed from %s, it runs the demo", (source) => {
  const folder = temporaryFolder();
  const tarball = npm(folder, "pack", "--silent", ...SOURCES[source]).trim();
  npm(folder, "install", "--global", "--prefix", folder, `./${tarball}`);
  const output = execFileSync("gsd", ["demo", "demo"], {
    cwd: folder,
    env: { PATH: join(folder, "bin") + delimiter + PATH, HOME: folder },
    encoding: "utf8",
    stdio: "pipe",
  });
  expect([output, existsSync(join(folder, "lib/node_modules/gsd/build/THIRD-PARTY-NOTICES.txt"))]).toEqual([
    expect.stringContaining("4 proven"),
    true,
  ]);
});
