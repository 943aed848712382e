/** Runs gsd beside plain Pi against one scripted model, and prints ratios. Name sections to run only those. */
import { availableParallelism } from "node:os";
import { table } from "../src/core/text.ts";
import { builds, growth, overhead } from "./builds.ts";
import { chat } from "./chat.ts";
import { commands, reads } from "./commands.ts";
import { fleet } from "./fleet.ts";

const wanted = process.argv.slice(2);
console.log(`A scripted model on loopback, ${availableParallelism()} cores.`);
for (const [name, section] of Object.entries({ builds, overhead, growth, reads, commands, chat, fleet })) {
  if (wanted.length === 0 || wanted.includes(name)) console.log(`\n${table(await section())}`);
}
