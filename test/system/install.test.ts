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

const npmSettings = () =>
  Object.fromEntries([
    ...["registry", "cache", "cafile"]
      .map((key) => [`npm_config_${key}`, npm(".", "config", "get", key).trim()])
      .filter(([, value]) => value !== "null"),
    ...inherited.filter(([name]) => /^(https?_proxy|no_proxy|NODE_EXTRA_CA_CERTS)$/i.test(name)),
  ]);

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

test("update builds what is new at this copy's origin, as a clone and as an installed package", () => {
  const folder = temporaryFolder();
  const env = { ...Object.fromEntries(inherited), PATH };
  const sh = (command) =>
    execFileSync("bash", ["--norc", "-ec", command], { cwd: folder, env, encoding: "utf8", stdio: "pipe" });
  const release = (version) =>
    sh(
      `cd origin; npm pkg set version=${version}; git -c user.name=Test -c user.email=test@example.invalid commit -qam release`,
    );
  sh(`git clone -q '${process.cwd()}' origin; git -C origin switch -q -C release; git clone -q origin clone`);
  sh(`cd clone; npm ci; npm install --global --prefix .. "./$(npm pack --silent --ignore-scripts)"`);
  const gsd = (launcher, word) =>
    execFileSync("node", [launcher, word], {
      cwd: folder,
      env: { ...npmSettings(), PATH, HOME: folder },
      encoding: "utf8",
      stdio: "pipe",
    }).trim();
  const copies = ["bin/gsd", "clone/bin/gsd.js"];
  expect(copies.map((copy) => gsd(copy, "update"))).toEqual(["gsd is up to date.", "gsd is up to date."]);
  release("9.9.9");
  for (const copy of copies)
    expect([gsd(copy, "update"), gsd(copy, "--version")]).toEqual([expect.stringContaining("Updated to"), "9.9.9"]);
});
