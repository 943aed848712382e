/** Which chat a project uses, if any. */
import { type LoadedPreferences, loadPreferences } from "../config/preferences.ts";
import { TOOL_KEYS, toolKey } from "../config/tool-keys.ts";
import { UserError } from "../core/stops.ts";
import type { Store } from "../store/store.ts";
import { type Channel, requester, type Service } from "./channel.ts";
import { discord } from "./discord.ts";
import { slack } from "./slack.ts";
import { telegram } from "./telegram.ts";

const SERVICES = {
  slack: { open: slack, id: /^[A-Z0-9]{9,12}$/, example: "C0123456789" },
  discord: { open: discord, id: /^\d{17,20}$/, example: "123456789012345678" },
  telegram: { open: telegram, id: /^-?\d{5,20}$/, example: "-1001234567890" },
};

export const TRUST_FACT = "remote trusted";

export interface Connection {
  service: Service;
  id: string;
  channel: Channel;
  users: string[];
  waitMs: number;
  pollMs: number;
}

export function openChannel(service: Service, id: string | undefined, signal: AbortSignal): Channel {
  const { title, variable } = TOOL_KEYS[`${service}_bot`];
  const token = toolKey(`${service}_bot`)?.key;
  const { open, id: shape, example } = SERVICES[service];
  if (!token) throw new UserError(`${title} has no token. Set ${variable}, or run \`gsd keys add ${service}_bot\`.`);
  if (id !== undefined && !shape.test(id))
    throw new UserError(`"${id}" is not the id of a ${title} chat, such as ${example}. Run \`gsd remote ${service}\`.`);
  return open(requester(service, token, signal), id ?? "", token);
}

/** What a project's own file says about who may direct its agents. A clone can bring that, so it takes the user's yes. */
export const claimsOf = ({ ofProject }: LoadedPreferences): string =>
  Object.entries(ofProject)
    .filter(([key]) => /^remote_questions\.(channel|allowed)/.test(key))
    .map(([key, value]) => `${key}: ${JSON.stringify(value)}`)
    .join("; ");

const clamp = (value: number, least: number, most: number): number => Math.min(most, Math.max(least, value));

/** Undefined where no chat is set. Throws where one is set and cannot be used. */
export function connect(root: string, store: Store | undefined, signal: AbortSignal): Connection | undefined {
  const loaded = loadPreferences(root);
  const { values } = loaded;
  const service = values["remote_questions.channel"];
  if (!service) return undefined;
  const id = values["remote_questions.channel_id"] ?? "";
  const channel = openChannel(service, id, signal);
  const claims = claimsOf(loaded);
  if (claims && store?.fact(TRUST_FACT) !== claims)
    throw new UserError(`This project's PREFERENCES.md sets ${claims}. If you want that, run \`gsd remote trust\`.`);
  return {
    service,
    id,
    channel,
    users: values["remote_questions.allowed_users"],
    waitMs: 60_000 * clamp(values["remote_questions.timeout_minutes"], 1, 30),
    pollMs: 1000 * clamp(values["remote_questions.poll_interval_seconds"], 2, 30),
  };
}
