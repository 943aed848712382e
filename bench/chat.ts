/** The chat beside plain Pi's. */
import { GSD, measure, PI, ratio, withSite } from "./harness.ts";

export async function chat(): Promise<string[][]> {
  const idle = { tasks: 0, chained: false, latencyMs: 0 };
  const ours = await measure(idle, [GSD, "-p", "hi"], [GSD, "-p", "hi"]);
  const pi = await measure(idle, [PI, "-p", "hi"], [PI, "-p", "hi"]);
  const ratios = await withSite(idle, async ({ untilPrompt }) => {
    const all: number[] = [];
    for (let run = 0; run < 11; run++) all.push((await untilPrompt(GSD)) / (await untilPrompt(PI)));
    return all.sort((a, b) => a - b);
  });
  return [
    ["Against plain Pi", "Request bytes", "Time"],
    ["The prompt is ready", "", ratio(ratios[5] ?? 0, 1)],
    ["-p hi", `${ratio(ours.bytes, pi.bytes)} (${Math.round(ours.bytes / 1000)} kB)`, ratio(ours.ms, pi.ms)],
  ];
}
