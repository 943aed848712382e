/** A run's arguments: how they are read, and how they get into prompts and commands. */

import { distance } from "fastest-levenshtein";
import { parse } from "shell-quote";
import { UserError } from "../../core/stops.ts";
import { shellWord } from "../../guard/shell-words.ts";
import type { Workflow } from "./model.ts";

export type Values = Record<string, string>;

const PLACEHOLDER = /\{\{\s*(\w+)\s*\}\}/g;
export const ITEM_NAME = /^(item|_iter_capture_\d+)$/;

export const placeholdersIn = (text: string): string[] => [...text.matchAll(PLACEHOLDER)].map(([, name = ""]) => name);

export const fill = (text: string, values: Values): string =>
  text.replace(PLACEHOLDER, (whole, name) => (Object.hasOwn(values, name) ? (values[name] ?? "") : whole));

export const isOn = (value = ""): boolean => !/^(|false|no|off|0)$/i.test(value);

export const defaultsOf = ({ params }: Workflow): Values =>
  Object.fromEntries(params.map((param) => [param.name, String(param.default)]));

/** The arguments that `words` give: each `name=value`, and the other words for the positional parameter. */
export function readArguments({ name, params }: Workflow, words: string[]): Values {
  const help = `\`gsd workflow info ${name}\` lists its parameters.`;
  const positional = params.find((param) => param.positional);
  const given: Values = {};
  const loose: string[] = [];
  for (const word of words) {
    const [, key = "", value = ""] = /^(\w+)=(.*)$/s.exec(word) ?? [];
    const near = params.find((param) => key.length > 3 && distance(key, param.name) <= 1);
    if (params.some((param) => param.name === key)) given[key] = value;
    else if (near) throw new UserError(`${name} has no parameter "${key}". Did you mean ${near.name}?`);
    else if (positional) loose.push(word);
    else throw new UserError(`${name} does not take "${word}". ${help}`);
  }
  if (positional && loose.length > 0)
    given[positional.name] = [given[positional.name] ?? [], ...loose].flat().join(" ");
  for (const param of params) {
    const value = given[param.name];
    if (param.required && !value?.trim()) {
      const how = param.positional ? `gsd workflow ${name} "<${param.name}>"` : `${param.name}=<value>`;
      throw new UserError(`${name} needs ${param.name}${param.doc && ` (${param.doc})`}. Give it as: ${how}`);
    }
    if (value && param.choices && !param.choices.includes(value)) {
      throw new UserError(`${param.name} must be one of ${param.choices.join(", ")}, not "${value}".`);
    }
    if (value && !param.positional && /(^|[/\\])\.\.([/\\]|$)/.test(value)) {
      throw new UserError(`${param.name} must not climb out of a folder with "..". Give a path inside the project.`);
    }
  }
  return given;
}

/** Commands that read their arguments as code once more. */
const REREADS =
  /\b(eval|ssh|let|awk|sed|perl)\b|\b(\w*sh|python[\d.]*|node|ruby)\s+(\S+\s+)*?--?(\w*[cep]|eval)\b|\|\s*\w*sh\b|\(\(|\[\[|<</;

/** Why a value cannot be used in a command. */
export class UnsafeValue extends UserError {}

/**
 * `template` with its placeholders filled. A value reaches the command through a variable, so the shell never parses
 * it. One that starts the command is split into a program and its arguments, unless it is the author's own default.
 */
export function fillCommand(template: string, values: Values, defaults: Values): string {
  const variables: string[] = [];
  const body = template.trim().replace(PLACEHOLDER, (whole, name: string, at: number, text: string) => {
    if (!Object.hasOwn(values, name)) return whole;
    const value = values[name] ?? "";
    const refuse = (why: string): never => {
      throw new UnsafeValue(`"${value}" cannot stand for {{${name}}} in \`${template}\`: ${why}.`);
    };
    if (at === 0 && value === defaults[name] && value) return value;
    if (REREADS.test(text) && !/^[\p{L}\p{N}_@%+=:,./ -]*$/u.test(value)) {
      refuse("that command would read it as code, so it may hold only letters, digits, spaces and _@%+=:,./-");
    }
    if (at === 0) {
      const words = parse(value, (variable) => `$${variable}`).map((word) =>
        typeof word === "object" && "pattern" in word ? word.pattern : word,
      );
      if (words.length > 0 && words.every((word) => typeof word === "string")) return words.map(shellWord).join(" ");
      refuse("give one program with its arguments, and put anything more in a script");
    }
    const variable = `GSD_VALUE_${variables.length}`;
    variables.push(`${variable}=${shellWord(value)}\n`);
    // This form is one word both inside and outside double quotes.
    const reference = `\${${variable}+"$${variable}"}`;
    const unclosed = text.slice(0, at).replace(/\\.|'[^']*'|"(\\.|[^"\\])*"/gs, "");
    return /^[^"]*'/.test(unclosed) ? `'${reference}'` : reference;
  });
  return variables.join("") + body;
}
