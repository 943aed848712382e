import { text } from "node:stream/consumers";
import { formatDuration } from "../src/format.js";
import { parseDuration } from "../src/parse.js";

const totals = new Map();
for (const [index, line] of (await text(process.stdin)).split("\n").entries()) {
  const [duration, ...words] = line.trim().split(/\s+/);
  if (!duration) continue;
  const label = words.join(" ") || "other";
  try {
    totals.set(label, (totals.get(label) ?? 0) + parseDuration(duration));
  } catch (error) {
    console.error(`Line ${index + 1}: ${error.message}`);
    process.exit(1);
  }
}

const sum = [...totals.values()].reduce((a, b) => a + b, 0);
for (const [label, minutes] of [...[...totals].sort(([, a], [, b]) => b - a), ["total", sum]]) {
  console.log(`${formatDuration(minutes).padStart(7)}  ${label}`);
}
