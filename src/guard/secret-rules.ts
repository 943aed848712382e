/** secretlint's rules. They take a while to load, so that waits until a text is scanned. */
import { lintSource } from "@secretlint/core";
import { secretLintProfiler } from "@secretlint/profiler";
import { rules } from "@secretlint/secretlint-rule-preset-recommend";

// The profiler keeps every measurement for the life of the process.
secretLintProfiler.setEnabled(false);

/** A comment in a file must not be able to switch the scan off. */
const config = {
  rules: rules.filter(({ meta }) => !meta.id.endsWith("filter-comments")).map((rule) => ({ id: rule.meta.id, rule })),
} as Parameters<typeof lintSource>[0]["options"]["config"];

export async function matchesIn(
  content: string,
  filePath: string,
): Promise<{ range: readonly [number, number]; ruleId: string }[]> {
  const source = { content, filePath, ext: filePath.slice(filePath.lastIndexOf(".")), contentType: "text" as const };
  return (await lintSource({ source, options: { config, noPhysicFilePath: true } })).messages;
}
