import type { Context } from "../../command.ts";
import { helpOn } from "../../help.ts";
import { saying } from "../../shown.ts";

/** Each asks gsd for the words, and leaves the rest to the shell's own completion of files. */
const SCRIPTS = {
  bash: `_gsd() { mapfile -t COMPREPLY < <(gsd completions bash --line="\${COMP_LINE:0:COMP_POINT}" 2>/dev/null | grep .); }
complete -o default -F _gsd gsd`,
  zsh: `_gsd() {
  local -a found
  found=(\${(f)"$(gsd completions zsh --line="\${words[1,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _gsd gsd`,
  fish: `complete -c gsd -a '(gsd completions fish --line=(commandline -cp) 2>/dev/null | string match -r ".+")'`,
};

export const completions = saying(
  async ({ shell, line }: { shell: keyof typeof SCRIPTS; line?: string }, { cwd }: Context) => {
    if (line === undefined) return SCRIPTS[shell];
    const { complete } = await import("../../complete.ts");
    const found = complete(line.trimStart().split(/\s+/).slice(1), cwd);
    return found.map(({ word, doc }) => (shell === "fish" ? `${word}\t${doc}` : word)).join("\n");
  },
);

export const help = saying(({ topic }: { topic?: string }) => helpOn(topic));
