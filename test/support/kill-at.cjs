// Preloaded into gsd. Kills its process group just before or after the Nth store write or git call, and counts them.
const childProcess = require("node:child_process");
const { writeFileSync } = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const { DatabaseSync } = require("node:sqlite");

let count = 0;
function point() {
  if (++count === Number(process.env.KILL_AT)) process.kill(0, "SIGKILL");
}

if (process.argv.includes("--launched")) {
  const { exec } = DatabaseSync.prototype;
  DatabaseSync.prototype.exec = function (sql) {
    if (sql === "COMMIT") point();
    exec.call(this, sql);
    if (sql === "COMMIT") point();
  };
  const { spawn } = childProcess;
  childProcess.spawn = (program, ...rest) => {
    const child = spawn(program, ...rest);
    if (program !== "/bin/sh") return child;
    // Git's launcher gets one line for each call, and ends each call's errors with a mark.
    const { write } = child.stdin;
    child.stdin.write = (line) => write.call(child.stdin, line, point);
    child.stderr.on("data", (text) => String(text).endsWith("000") && point());
    return child;
  };
  syncBuiltinESMExports();
  if (process.env.KILL_COUNT) process.on("exit", () => writeFileSync(process.env.KILL_COUNT, String(count)));
}
