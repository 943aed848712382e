#!/usr/bin/env node
// Starts gsd on a Node that can run it, and starts a run again after a crash. This file must work on Node 20.
const { existsSync } = require("node:fs");
const { join } = require("node:path");

const NEEDED_MAJOR = 24;
const CRASH_CODE = 70;
const ENTRY = join(__dirname, "../build/gsd/main.js");

function fail(message) {
  console.error(`gsd: ${message}`);
  process.exit(1);
}

/** Runs gsd as a child. A child that has said it can resume is started again if it crashes. */
function supervise(node, restarts = 0) {
  const { spawn } = require("node:child_process");
  const args = [__filename, restarts > 0 ? "--restarted" : "--launched", ...process.argv.slice(2)];
  const child = spawn(node, args, { stdio: ["inherit", "inherit", "inherit", "ipc"] });
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"];
  let allowed = 0;
  let wasSignalled = false;
  const forward = (signal) => {
    wasSignalled = true;
    child.kill(signal);
  };
  for (const signal of signals) process.on(signal, forward);
  child.on("message", (message) => {
    allowed = message.restarts ?? allowed;
  });
  child.on("error", (error) => fail(`${node} could not be started: ${error.message}`));
  child.on("exit", (code, signal) => {
    for (const name of signals) process.off(name, forward);
    const wasStopped = wasSignalled || signals.includes(signal);
    if (code !== CRASH_CODE && code !== null) process.exit(code);
    if (wasStopped) process.exit(11);
    if (restarts >= allowed) fail(`crashed (${signal ?? "see above"}). Nothing is lost: repeat the command to go on.`);
    const seconds = Math.min(30, 5 * (restarts + 1));
    console.error(`gsd: crashed (${signal ?? "see above"}). Restart ${restarts + 1} of ${allowed} in ${seconds}s.`);
    for (const name of signals) process.once(name, () => process.exit(11));
    setTimeout(() => {
      for (const name of signals) process.removeAllListeners(name);
      supervise(node, restarts + 1);
    }, seconds * 1000);
  });
}

function bundledNode() {
  try {
    return require.resolve(`node-${process.platform}-${process.arch}/bin/node`);
  } catch {
    if (process.platform === "linux" && ["x64", "arm64"].includes(process.arch)) {
      fail(
        `npm left out the Node ${NEEDED_MAJOR} that comes with gsd. Install gsd again from \`npm pack\`, or upgrade Node.`,
      );
    }
    return fail(
      `Node ${NEEDED_MAJOR} or newer is needed on this platform, and this is ${process.version}. Upgrade Node.`,
    );
  }
}

if (!existsSync(ENTRY)) fail("this copy is not built. Run `npm ci` in its folder.");
if (Number.parseInt(process.versions.node, 10) < NEEDED_MAJOR) supervise(bundledNode());
else {
  // Not in the temporary folder, where sandboxed commands could write to it.
  require("node:module").enableCompileCache(join(__dirname, "../build/cache"));
  const launch = ["--launched", "--restarted"].includes(process.argv[2]) ? process.argv.splice(2, 1)[0] : undefined;
  const launcher = {
    isRestart: launch === "--restarted",
    relaunch: launch ? undefined : () => supervise(process.execPath),
    crashCode: launch ? CRASH_CODE : 1,
  };
  require(ENTRY).main(process.argv.slice(2), launcher);
}
