import { printable } from "../../core/text.ts";

/** All text reaches the terminal through these, so that none of it can act as an escape sequence. */
export const print = (text: string): void => void process.stdout.write(`${printable(text)}\n`);
export const printAside = (text: string): void => void process.stderr.write(`${printable(text)}\n`);

/** JSON escapes the first 32 control characters by itself. */
export function printJson(value: unknown): void {
  const json = JSON.stringify(value).replace(
    /[\u007f-\u009f\u2028\u2029]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  process.stdout.write(`${json}\n`);
}

export async function exit(code: number): Promise<never> {
  await Promise.all(
    [process.stdout, process.stderr].map(
      (stream) => stream.writableLength > 0 && new Promise((flushed) => stream.write("", flushed)),
    ),
  );
  process.exit(code);
}
