// Builds on `npm ci`, `npm pack` and an install from git. In the last case npm may not have installed the build's
// tools.
import { execSync } from "node:child_process";
import { existsSync } from "node:fs";

const run = (command) => execSync(command, { stdio: ["ignore", 2, 2] });

if (!existsSync("node_modules/rolldown")) run("npm install --global=false --prefix . --ignore-scripts --include=dev");
run("npm run --global=false --silent build");
