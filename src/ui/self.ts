import { launcher } from "../setup/launcher.ts";

/** The program and arguments that start this copy of gsd with these words. */
export function gsd(...words: string[]): [program: string, args: string[]] {
  const [program = "", ...args] = launcher();
  return [program, [...args, ...words]];
}
