import { arch, availableParallelism, homedir, platform, release } from "node:os";
import { join } from "node:path";
import { examine } from "../care/doctor.ts";
import { outputOf } from "../care/machine/probes.ts";
import { gsdHome, PACKAGE_DIR, readText } from "../config/paths.ts";
import { firstLine, unique } from "../core/text.ts";
import { Secrets } from "../guard/secrets.ts";
import { detect, withoutTrace } from "./detect.ts";
import { installed } from "./install/manifest.ts";

/** For a bug report. It has no secret, path, address or text of a session. */
export async function bugReport(cwd: string): Promise<string> {
  const { basePath, issues } = await withoutTrace(() => examine(cwd, false));
  // Whatever keeps this from working is among the doctor's findings.
  const findings = await detect().catch(() => []);
  const lines = [
    `gsd ${JSON.parse(readText(join(PACKAGE_DIR, "package.json")) ?? "{}").version}, Node ${process.version}, ${outputOf("git", "--version")}`,
    `${platform()} ${release()} ${arch()}, ${availableParallelism()} cores`,
    `Missing: ${findings.flatMap(({ name, found }) => (found ? [] : name)).join(", ") || "nothing"}`,
    `Installed: ${unique(installed().map((id) => id.split("@")[0])).join(", ") || "nothing"}`,
    ...issues.map(({ severity, code, message }) => `doctor, ${severity} (${code}): ${firstLine(message)}`),
  ];
  const places = [basePath, gsdHome(), homedir()].filter((place) => place !== "/");
  return places
    .reduce(
      (text, place) => text.replaceAll(place, "/"),
      await new Secrets(process.env, cwd).redact(lines.map((line) => `- ${line}`).join("\n")),
    )
    .replace(/\w+:\/\/\S+|(?<![\w.])\/(?!login\b)\S*|[\w.+-]+@[\w.-]+/g, "<private>");
}
