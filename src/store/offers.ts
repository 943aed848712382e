/** Units that wait for a caller: an agent or person who does the work that a model otherwise would. */
import type { Store } from "./store.ts";

export type Call = { name: string; arguments: object };

export interface Offer {
  attemptId: number;
  unitId: string;
  type: string;
  /** The run that waits. */
  pid: number;
  /** Different for each turn. */
  turn: string;
  cwd: string;
  instructions: string;
  brief: string;
  history: string;
  /** The result of the last call, and what the engine has said since. */
  news: string;
  isError: boolean;
  tools: { name: string; description: string; parameters: object }[];
  /** The tools that end the unit. */
  endings: string[];
  isTaken?: boolean;
  call?: Call;
}

const keyOf = (attemptId: number): string => `offer ${attemptId};`;

export function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

export const offerOf = (store: Store, attemptId: number): Offer | undefined => store.fact<Offer>(keyOf(attemptId));

/** Those that wait for a call, oldest first. */
export const openOffers = (store: Store): Offer[] =>
  store.attempts
    .open()
    .flatMap(({ id }) => offerOf(store, id) ?? [])
    .filter(({ pid, call }) => !call && isAlive(pid));

export const putOffer = (store: Store, offer: Offer): void => store.setFact(keyOf(offer.attemptId), offer);
export const dropOffer = (store: Store, attemptId: number): void => store.forgetFacts(keyOf(attemptId));
