import { spawnSync } from "node:child_process";
import { oneLine } from "../core/text.ts";
import { simpleCommands } from "../guard/shell-words.ts";

const AGENT_TOOLS =
  /^(read|write|edit|finish_task|submit_\w+|ask_user|gsd_\w+|browser_\w+|n\/a|none|manual(ly)?|tbd)$/i;
const PROSE = /^(the|that|should|must|sure|is|are|all|it|and|works|passes|correctly|successfully|manually)\.?$/i;
const PLAIN_WORDS = /^[\w@%+=:,./ -]+$/;

function readsAsProse(check: string, words: string[]): boolean {
  const unquoted = check.replace(/"[^"]*"|'[^']*'/g, "").split(/\s+/);
  const tells = unquoted.filter((word) => PROSE.test(word)).length;
  const startsASentence = /^\p{Lu}\p{Ll}+$/u.test(words[0] ?? "") && words[0] !== "Rscript";
  return (
    startsASentence ||
    /^[^\p{ASCII}]/u.test(check) ||
    tells >= 2 ||
    /^(make sure|(verify|ensure|confirm|check|run) [a-z]+ )/.test(check)
  );
}

/** Why a text cannot be a check, if it cannot. Nothing in it is run. */
export function checkProblem(check: string): string | undefined {
  const [words = []] = simpleCommands(check).filter(([program]) => program !== "(");
  if (AGENT_TOOLS.test(words[0] ?? "") && !check.includes("<")) return `"${words[0]}" is not a shell command`;
  if (readsAsProse(check, words)) return "it reads as a sentence, not as a shell command";
  if (PLAIN_WORDS.test(check) && !/^(if|for|while|case|then|do|done|fi)\b/.test(check)) return undefined;
  const parsed = spawnSync("bash", ["-n"], { input: check, encoding: "utf8", env: { PATH: process.env.PATH } });
  return parsed.status === 0 ? undefined : `bash cannot parse it (${oneLine(parsed.stderr)})`;
}
