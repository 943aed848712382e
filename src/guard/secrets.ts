import { join } from "node:path";
import { unescape as percentDecoded } from "node:querystring";
import { parseEnv } from "node:util";
import { agentDir, readText } from "../config/paths.ts";
import { envFilesOf, examplesBeside } from "./env-files.ts";
import { isSecretName } from "./environment.ts";

export const MASK = "[masked-secret]";

const SHORTEST = 12;
const LOCAL_URL =
  /:\/\/[^@\s]*:([^@\s]*)@(?:localhost|127\.0\.0\.1|\[::1\]|[\w-]+|(?:[\w.-]+\.)?(?:example(?:\.\w+)?|test|invalid))(?![\w.-])/;
const PLACEHOLDER = /^(?:[a-z]{1,12}[-_ ]?){1,6}$|^(.)\1+$|^<.*>$|^\$\{.*\}$/;

/** `CACHE_KEY` and `AUTH_USER` are as likely to hold a plain setting, so their value must look like a key too. */
const IS_VAGUE = /^(?!.*(API|ACCESS|PRIVATE|TOKEN|SECRET|PASS|CREDENTIAL|DSN|PAT$))/i;
const IS_KEY_LIKE = /(?=[\w+/=-]*\d[\w+/=-]*\d)[A-Za-z0-9+/=-]{16}/;

/** Long enough to be a key, and neither a path nor words that stand in for one. */
function isSecretValue(value: string): boolean {
  const isWords = value.length < 60 && PLACEHOLDER.test(value) && /[-_ <$]|^(.)\1+$/.test(value);
  return value.length >= SHORTEST && !isWords && !/^(~|\.{0,2})\/[\w./-]+$|^https?:\/\/[^@?]*$/.test(value);
}

export interface Finding {
  index: number;
  what: string;
}

/** The one detector. It remembers every secret that it has seen, so that masking can be synchronous. */
export class Secrets {
  private readonly known = new Map<string, string>();
  private longestFirst: string[] = [];

  /** Knows the secret-named variables of `env` and of the `.env` files under `root`, and the providers' keys. */
  constructor(env: NodeJS.ProcessEnv, root?: string) {
    this.addVariables(env);
    for (const file of root ? envFilesOf(root) : []) this.addEnvFile(file);
    for (const name of ["auth.json", "models.json"]) {
      const fields = readText(join(agentDir(), name))?.matchAll(
        /"(?:[\w-]*(?:key|token|secret)|access|refresh|authorization)"\s*:\s*"(?:Bearer )?([^"\\]+)"/gi,
      );
      // A key may also be given as a variable's name or a command.
      for (const [, value = ""] of fields ?? []) {
        if (isSecretValue(value) && !/^[!$]|^[A-Z_]+$/.test(value)) this.add(value, "a provider's key");
      }
    }
  }

  private addVariables(variables: NodeJS.ProcessEnv, harmless: unknown[] = []): void {
    for (const [name, value = ""] of Object.entries(variables)) {
      if (name === "GSD_FLEET_URL") this.addFleetUrl(value);
      if (
        isSecretName(name) &&
        isSecretValue(value) &&
        (!IS_VAGUE.test(name) || IS_KEY_LIKE.test(value)) &&
        !harmless.includes(value)
      ) {
        this.add(value, `the value of ${name}`);
      }
    }
  }

  /** A value that an example file has too is no secret. */
  addEnvFile(file: string): void {
    const read = (path: string): NodeJS.ProcessEnv => parseEnv(readText(path) ?? "");
    this.addVariables(
      read(file),
      examplesBeside(file).flatMap((example) => Object.values(read(example))),
    );
  }

  /** The whole URL counts too, as its password may be too short to be masked alone. */
  addFleetUrl(given: string): void {
    const url = URL.parse(given);
    const passwords = [url?.password, url?.searchParams.get("password"), url?.searchParams.get("sslpassword")];
    const secrets = passwords.flatMap((password) => (password ? [given, password, percentDecoded(password)] : []));
    for (const secret of secrets) this.add(secret, "the fleet's password");
  }

  add(value: string, what: string): void {
    if (value.length < SHORTEST || this.known.has(value) || value.includes(MASK)) return;
    this.known.set(value, what).set(JSON.stringify(value).slice(1, -1), what);
    this.longestFirst = [...this.known.keys()].sort((a, b) => b.length - a.length);
  }

  /** Hides the secrets seen so far. It is safe on JSON text too. */
  readonly mask = (text: string): string =>
    this.longestFirst.reduce((masked, secret) => masked.replaceAll(secret, MASK), text);

  /** Where `text` holds a secret. `path` lets rules for particular files apply. */
  async find(text: string, path = "text.txt"): Promise<Finding[]> {
    const messages = await (await import("./secret-rules.ts")).matchesIn(text, path);
    const found: Finding[] = [];
    for (const { range, ruleId } of messages) {
      const value = text.slice(range[0], range[1]);
      // A short password for a local or made-up host is a development default.
      const localPassword = LOCAL_URL.exec(value)?.[1];
      if (value.includes(MASK) || (localPassword !== undefined && localPassword.length < 16)) continue;
      const what = `a ${ruleId.replace("@secretlint/secretlint-rule-", "")} credential`;
      this.add(value, what);
      found.push({ index: range[0], what });
    }
    const seen = [...this.known].map(([value, what]) => ({ index: text.indexOf(value), what }));
    return [...found, ...seen.filter(({ index }) => index >= 0)];
  }

  async redact(text: string): Promise<string> {
    await this.find(text);
    return this.mask(text);
  }

  /** A copy of JSON data with no secret in any string. */
  async redactData<T>(data: T): Promise<T> {
    const strings: string[] = [];
    const json = JSON.stringify(data, (key, value) => {
      if (typeof value === "string" && !/^data$|signature$/i.test(key)) strings.push(value);
      return value;
    });
    await this.find(strings.join("\n"));
    return JSON.parse(this.mask(json));
  }
}
