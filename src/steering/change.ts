import { indent } from "../core/text.ts";

/** Something destructive, worked out and not yet done. */
export interface Change {
  headline: string;
  effects: (string | false | undefined)[];
  /** Returns what to tell the user. */
  apply(): Promise<string>;
}

export const describeChange = ({ headline, effects }: Change): string =>
  [headline, ...effects.filter(Boolean).map((effect) => indent(effect as string))].join("\n");
