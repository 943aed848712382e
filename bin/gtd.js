#!/usr/bin/env node
// `gtd` is `gsd todo`.
if (process.argv[2] !== "--version") process.argv.splice(2, 0, "todo");
require("./gsd.js");
