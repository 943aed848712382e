/** Which language servers this machine and project have. */
import { extname, join } from "node:path";
import type { Site } from "../../agent/toolbox.ts";
import { readText } from "../../config/paths.ts";
import { findProgram } from "../programs.ts";

export interface LanguageServer {
  command: string[];
  /** The file extensions of each language id. */
  languages: Record<string, string[]>;
}

const SCRIPTS = {
  typescript: ["ts", "mts", "cts"],
  typescriptreact: ["tsx"],
  javascript: ["js", "mjs", "cjs"],
  javascriptreact: ["jsx"],
};
const PYTHON = { python: ["py", "pyi"] };

const BUILT_IN: LanguageServer[] = [
  { command: ["typescript-language-server", "--stdio"], languages: SCRIPTS },
  { command: ["pyright-langserver", "--stdio"], languages: PYTHON },
  { command: ["pylsp"], languages: PYTHON },
  { command: ["gopls"], languages: { go: ["go"] } },
  { command: ["rust-analyzer"], languages: { rust: ["rs"] } },
  { command: ["clangd"], languages: { c: ["c", "h"], cpp: ["cc", "cpp", "hpp"] } },
];

/** From version 7, TypeScript is its own language server, and has nothing for the other one to drive. */
function nativeTypeScript(folder: string): LanguageServer[] {
  const major = /"version":\s*"(\d+)/.exec(readText(join(folder, "node_modules/typescript/package.json")) ?? "")?.[1];
  return Number(major) >= 7 ? [{ command: ["tsc", "--lsp", "--stdio"], languages: SCRIPTS }] : [];
}

/** In order of preference, each with the full path of its program. */
export function languageServers({ project, preferences }: Site, cwd = project.root): LanguageServer[] {
  const own = Object.entries(preferences["lsp.servers"]).map(([language, { command, extensions }]) => ({
    command,
    languages: { [language]: extensions.map((extension) => extension.replace(/^\./, "").toLowerCase()) },
  }));
  const folders = [cwd, project.root];
  return [...own, ...folders.flatMap(nativeTypeScript).slice(0, 1), ...BUILT_IN].flatMap(
    ({ command: [name = "", ...args], languages }) => {
      const program = findProgram(name, folders);
      return program ? [{ command: [program, ...args], languages }] : [];
    },
  );
}

export const languageOf = ({ languages }: LanguageServer, path: string): string | undefined =>
  Object.keys(languages).find((id) => languages[id]?.includes(extname(path).slice(1).toLowerCase()));
