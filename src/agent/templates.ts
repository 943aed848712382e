import { readFileSync } from "node:fs";
import { join } from "node:path";
import Mustache, { type TemplateSpans } from "mustache";
import { PACKAGE_DIR } from "../config/paths.ts";

type Values<Names extends string> = [Names] extends [never]
  ? []
  : [Record<Names, string | number | boolean | undefined>];

export type Prompts<Variables extends Record<string, string>> = <Name extends keyof Variables & string>(
  name: Name,
  ...values: Values<Variables[Name]>
) => string;

const namesIn = (spans: TemplateSpans): string[] =>
  spans.flatMap(([type, name, , , inner]) =>
    type === "text" ? [] : [name, ...(Array.isArray(inner) ? namesIn(inner) : [])],
  );

/**
 * Renders prompts. `Variables` gives each prompt's name with the names of its variables. A name with a slash is a file
 * under `prompts/`; the others are the sections of the file `messages` there.
 */
export function promptsOf<Variables extends Record<string, string>>(messages: string): Prompts<Variables> {
  const templates = new Map<string, string>();
  const read = (file: string): string =>
    readFileSync(join(PACKAGE_DIR, "prompts", `${file}.md`), "utf8").replaceAll("\r\n", "\n");
  return (name, ...[values]) => {
    if (name.includes("/") && !templates.has(name)) templates.set(name, read(name));
    if (!templates.has(name)) {
      for (const [, key = "", text = ""] of read(messages).matchAll(/^## (\S+)\n((?:(?!## ).*\n)*)/gm)) {
        templates.set(key, text);
      }
    }
    const text = templates.get(name);
    if (text === undefined) throw new Error(`There is no prompt "${name}"`);
    const missing = namesIn(Mustache.parse(text)).find((variable) => !Object.hasOwn(values ?? {}, variable));
    if (missing) throw new Error(`The prompt "${name}" needs "${missing}"`);
    return Mustache.render(text, values ?? {}, {}, { escape: String }).trim();
  };
}
