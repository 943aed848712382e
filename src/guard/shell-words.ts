import { basename } from "node:path";
import { parse } from "shell-quote";

const WRAPPERS = new Set(
  "! { if then else elif do while until time env exec command nohup nice xargs timeout npx".split(" "),
);
/** `gsd slot run` with its flags, which is one more wrapper. */
const IN_SLOT =
  /(?<![\w./-])([\w./-]*node +)?[\w./-]*gsd(\.js)? +slot +run( +--(json|(kind|priority|memory)[ =]\w+))*(?= )/g;
const HEREDOC = /<<-?\s*(['"]?)([\w.-]+)\1(.*)\n[\s\S]*?\n\s*\2(?=\n|$)/g;

/** Quoted text is matched first, so that a `#` inside it starts no comment. */
const COMMENT = /('[^']*'|"(?:\\.|[^"\\])*")|(?<=^|\s)#.*/g;

/**
 * The simple commands of a command line, each as its program's name and arguments. Variables stay unexpanded, and each
 * parenthesis is a command of its own.
 */
export function simpleCommands(line: string): string[][] {
  const flat = line
    .replace(HEREDOC, "$3")
    .replace(/\\\n/g, " ")
    .replace(COMMENT, "$1")
    .replace(IN_SLOT, "env")
    .replace(/\$\{[^}]*\}?/g, "$$VAR")
    .replaceAll("\n", " ; ");
  const commands: string[][] = [[]];
  for (const token of parse(flat, (name) => `$${name}`)) {
    if (typeof token === "string") commands.at(-1)?.push(token);
    else if ("pattern" in token) commands.at(-1)?.push(token.pattern);
    else if ("op" in token && /^[<>]+&?$/.test(token.op)) commands.at(-1)?.push(token.op);
    else if ("op" in token && /^[()]$/.test(token.op)) commands.push([token.op], []);
    else commands.push([]);
  }
  return commands.flatMap((words) => {
    const first = words.findIndex((word) => !WRAPPERS.has(word) && !/^(\w+=|-|[\d.]+[smh]?$)/.test(word));
    if (first < 0 || (words[0] === "command" && /^-[vV]$/.test(words[1] ?? ""))) return [];
    const [program = "", ...rest] = words.slice(first);
    const script = /^(ba|z|da)?sh$/.test(basename(program)) && /^-\w*c$/.test(rest[0] ?? "") ? rest[1] : undefined;
    return script === undefined ? [[program, ...rest]] : simpleCommands(script);
  });
}

const READERS = new Set(
  "cat head tail less grep egrep rg ls find fd tree wc sed awk cut sort uniq nl stat file pwd cd echo ( )".split(" "),
);

/** Whether a command line only looks at files. */
export const onlyReads = (line: string): boolean =>
  simpleCommands(line).every(([program = "", ...rest]) => {
    const writes = rest.some((word, at) => /^>>?$/.test(word) && rest[at + 1] !== "/dev/null");
    if (writes || (program === "sed" && rest.some((word) => word.startsWith("-i")))) return false;
    return (
      READERS.has(program) || (program === "git" && /^(log|show|diff|status|grep|blame|ls-files)$/.test(rest[0] ?? ""))
    );
  });

/** Text as one word of a bash command line. */
export const shellWord = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;
