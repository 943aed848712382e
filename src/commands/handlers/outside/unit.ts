/** The caller's side of a run with `--model caller`. */
import { setTimeout as sleep } from "node:timers/promises";
import { say } from "../../../agent/outside/prompts.ts";
import { isCalled } from "../../../core/ids.ts";
import { EXIT, UserError } from "../../../core/stops.ts";
import { requireProject } from "../../../git/project.ts";
import { UNIT_MARKER } from "../../../guard/environment.ts";
import { Secrets } from "../../../guard/secrets.ts";
import { type Call, isAlive, type Offer, offerOf, openOffers, putOffer } from "../../../store/offers.ts";
import { Store } from "../../../store/store.ts";
import type { Context } from "../../command.ts";
import { type Shown, showing, shown } from "../../shown.ts";

const POLL_MS = 50;

export interface UnitArgs {
  id?: string;
  tool?: string;
  input?: string;
  list?: boolean;
  wait?: number;
}

/** Looks until `look` finds something or the time is up. */
type Watch = <T>(look: () => T | undefined) => Promise<T | undefined>;

const told = (state: string, text: string, isError = false): Shown =>
  shown({ state, text }, text, isError ? EXIT.error : EXIT.done);

const isNamed = ({ unitId }: Offer, id: string | undefined): boolean => !id || isCalled(unitId, id);
const unitsOf = (offers: Offer[]): string => offers.map(({ unitId }) => unitId).join(", ");

function nothingWaits(store: Store, id = ""): string {
  const question = store.questions.open()[0]?.question;
  return say("no-unit", { id, taken: unitsOf(openOffers(store)), question, isLive: Boolean(store.runs.live()) });
}

async function take(store: Store, watch: Watch, id: string | undefined): Promise<Shown> {
  const isIdle = (): boolean => !store.runs.live() || openOffers(store).length + store.questions.open().length > 0;
  const free = (): Offer | undefined => openOffers(store).find((offer) => (id ? isNamed(offer, id) : !offer.isTaken));
  await watch(() => isIdle() || undefined);
  const offer =
    free() &&
    store.db.change({ event: "unit-taken" }, () => {
      const found = free();
      if (found) putOffer(store, { ...found, isTaken: true });
      return found;
    });
  if (!offer) return told("none", nothingWaits(store, id));
  const { unitId, type, cwd, instructions, brief, history, tools } = offer;
  const listing = tools.map(
    ({ name, description, parameters }) => `- ${name}: ${description} ${JSON.stringify(parameters)}`,
  );
  const text = say("unit", { unitId, cwd, instructions, brief, history, tools: listing.join("\n") });
  return shown({ state: "taken", unitId, type, cwd, instructions, brief, history, tools }, text);
}

async function call(store: Store, watch: Watch, id: string | undefined, made: Call): Promise<Shown> {
  const named = (): Offer[] => openOffers(store).filter((offer) => isNamed(offer, id));
  // An earlier call of the same unit may still be running.
  const isBusy = (): boolean =>
    store.attempts.open().some((attempt) => {
      const offer = offerOf(store, attempt.id);
      return offer?.call && isNamed(offer, id) && isAlive(offer.pid);
    });
  await watch(() => named().length > 0 || !isBusy() || undefined);
  if (named().length === 0) return told("none", nothingWaits(store, id), true);
  const offer = store.db.change({ event: "unit-called" }, () => {
    const [found, another] = named();
    if (another) throw new UserError(`Several units wait. Name one: ${unitsOf(named())}.`);
    if (found) putOffer(store, { ...found, call: made });
    return found;
  });
  if (!offer) return call(store, watch, id, made);
  const { attemptId, unitId, turn, pid, endings } = offer;
  const result = await watch(() => {
    const next = offerOf(store, attemptId);
    const { outcome, reason } = store.attempts.get(attemptId);
    if (next && next.turn !== turn) return told("open", next.news, next.isError || endings.includes(made.name));
    if (outcome)
      return told(outcome, say("unit-closed", { unitId, outcome, reason: reason ?? "" }), outcome !== "accepted");
    const isAsking = store.questions.open().some((question) => question.unitId === unitId);
    return isAsking || !isAlive(pid) ? told("none", nothingWaits(store)) : undefined;
  });
  return result ?? told("running", say("unit-running", { unitId }));
}

function parsed(input = "{}"): object {
  try {
    return JSON.parse(input);
  } catch {
    throw new UserError(`The call's arguments must be JSON, such as '{"command": "ls"}'.`);
  }
}

export async function runUnit(
  { id, tool, input, list, wait = 45 }: UnitArgs,
  { cwd, signal }: Pick<Context, "cwd" | "signal">,
): Promise<Shown> {
  if (process.env[UNIT_MARKER]) throw new UserError("One unit cannot take another.");
  const { root, stateDir } = requireProject(cwd);
  const made = tool && { name: tool, arguments: await new Secrets(process.env, root).redactData(parsed(input)) };
  const store = new Store(stateDir);
  const deadline = Date.now() + wait * 1000;
  const watch: Watch = async (look) => {
    for (let found = look(); ; found = look()) {
      if (found !== undefined || Date.now() >= deadline) return found;
      await sleep(POLL_MS, undefined, { signal });
    }
  };
  try {
    if (!list) return await (made ? call(store, watch, id, made) : take(store, watch, id));
    const waiting = openOffers(store).map(({ unitId, type, isTaken = false }) => ({ unitId, type, isTaken }));
    const lines = waiting.map(({ unitId, type, isTaken }) => `${type} ${unitId}${isTaken ? " (taken)" : ""}`);
    return shown(waiting, lines.join("\n") || nothingWaits(store));
  } finally {
    store.db.close();
  }
}

export const unit = showing(async (args: UnitArgs, context) =>
  runUnit({ ...args, input: args.input === "-" ? await context.readInput() : args.input }, context),
);
