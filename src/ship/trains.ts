/** The record of the trains, which all that opens a pull request must heed. */
import { quote } from "shell-quote";
import type { LABELS } from "../core/publishing.ts";
import { UserError } from "../core/stops.ts";
import { isOn } from "../guard/switches.ts";
import type { Store } from "../store/store.ts";

const EXCEPTIONS = ["urgent-fix", "major"];

export type Label = (typeof LABELS)[number];

export interface Car {
  /** A branch, or `#12`. */
  name: string;
  branch: string;
  title: string;
  pull?: number;
  /** The commit that was folded in. Absent while it is only planned. */
  head?: string;
  label?: Label;
  eta?: string;
  /** The addresses of its CI runs that the train has cancelled. */
  cancelled?: string[];
}

export interface Train {
  branch: string;
  /** What it is for: as git knows that here, such as `origin/main`, and as the remote does. */
  base: string;
  target: string;
  path: string;
  state: "open" | "released" | "abandoned";
  cars: Car[];
  pull?: number;
  shippedHead?: string;
}

export const trainsOf = (store: Store): Train[] => store.fact("trains") ?? [];

export const openTrains = (store: Store): Train[] => trainsOf(store).filter(({ state }) => state === "open");

/** Throws where a new pull request would pass an open train: its merge would cost the train another gate. */
export function requireNoTrain(store: Store, { head, base }: { head?: string; base?: string }): void {
  const branch = String(head).replace(/.*:/, "");
  const open = openTrains(store);
  const train = open.find(({ target }) => target === base);
  if (!train || open.some((each) => each.branch === branch) || !isOn("trains")) return;
  const exception = process.env.GSD_TRAIN_EXCEPTION ?? "";
  if (!EXCEPTIONS.includes(exception)) {
    const fold = `gsd train fold ${quote([branch])}`;
    throw new UserError(
      `No pull request was opened, as the train ${train.branch} is open for ${base}. Join it with \`${fold}\`, or if it is over, run \`gsd train close\`.\nFor a change that must go alone, set GSD_TRAIN_EXCEPTION to ${EXCEPTIONS.join(" or ")}.`,
    );
  }
  store.note({ event: "train-passed", text: `${branch} may pass the train ${train.branch}: ${exception}.` });
}
