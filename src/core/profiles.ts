/** The families of models that gsd can place in a tier, and the bundled routing profiles. */
import type { Tier } from "./routing.ts";
import type { Stage } from "./stages.ts";

const VERSION = String.raw`\d{1,2}(?:[.-]\d{1,2})?`;

/** For each maker, the providers whose login counts for it, and its general-purpose model of each tier. */
export const MAKERS = {
  Claude: {
    providers: ["anthropic"],
    light: `claude-haiku-${VERSION}`,
    standard: `claude-sonnet-${VERSION}`,
    heavy: `claude-opus-${VERSION}`,
  },
  ChatGPT: {
    providers: ["openai-codex", "openai"],
    light: `gpt-${VERSION}-(?:luna|mini)`,
    standard: `gpt-${VERSION}-sol`,
    heavy: `gpt-${VERSION}-astra`,
  },
  Gemini: {
    providers: ["google", "google-vertex"],
    light: `gemini-${VERSION}-flash-lite`,
    standard: `gemini-${VERSION}-flash`,
    heavy: `gemini-${VERSION}-(?:pro|argon)`,
  },
  Kimi: {
    providers: ["kimi-coding"],
    light: "kimi-for-coding",
    standard: `k${VERSION}(?:-pro)?`,
    heavy: `k${VERSION}(?:-pro)?`,
  },
};
export type Maker = keyof typeof MAKERS;

/** The newest of `models` in a maker's family. Gateways put their own prefix before an id. */
export function newestOf<Model extends { id: string }>(models: Model[], maker: Maker, tier: Tier): Model | undefined {
  const family = new RegExp(`(?:^|/)${MAKERS[maker][tier]}$`);
  const version = ({ id }: Model): number => {
    const [, major = 0, minor = 0] = /(\d+)(?:[.-](\d+))?/.exec(id) ?? [];
    return Number(major) * 100 + Number(minor);
  };
  return models.filter(({ id }) => family.test(id)).sort((a, b) => version(b) - version(a))[0];
}

export interface Profile {
  summary: string;
  /** Who plans, who builds and who reviews. */
  makers: [Maker, Maker, Maker];
}

/** In the order in which `auto` tries them. */
export const PROFILES: Record<string, Profile> = {
  balanced: { summary: "Claude plans and reviews, ChatGPT builds", makers: ["Claude", "ChatGPT", "Claude"] },
  "balanced-anthropic": { summary: "Claude for everything", makers: ["Claude", "Claude", "Claude"] },
  "openai-only": { summary: "ChatGPT for everything", makers: ["ChatGPT", "ChatGPT", "ChatGPT"] },
  "google-only": { summary: "Gemini for everything", makers: ["Gemini", "Gemini", "Gemini"] },
  "kimi-heavy": { summary: "Claude plans and reviews, Kimi builds", makers: ["Claude", "Kimi", "Claude"] },
};

/** `auto` never picks these. */
export const BY_NAME_ONLY = ["kimi-heavy"];

export function seatsOf({ makers: [plans, builds, reviews] }: Profile): Record<Stage, [Maker, Tier, thinking: string]> {
  return {
    planning: [plans, "heavy", "high"],
    discuss: [plans, "heavy", "medium"],
    research: [plans, "standard", "medium"],
    execution: [builds, "standard", "medium"],
    validation: [reviews, "heavy", "high"],
    uat: [reviews, "standard", "medium"],
    completion: [builds, "light", "low"],
    subagent: [builds, "standard", "medium"],
  };
}
