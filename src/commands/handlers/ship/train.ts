import { existsSync } from "node:fs";
import { join } from "node:path";
import { quote } from "shell-quote";
import { UserError } from "../../../core/stops.ts";
import { duration, indent, plural, table } from "../../../core/text.ts";
import { millisecondsOf, timeOf } from "../../../core/time.ts";
import type { Crew } from "../../../engine/crew.ts";
import { openTrains, trainsOf } from "../../../ship/trains.ts";
import { withLock } from "../../../store/lock.ts";
import { couple, fold, init, labelOf, lookUp, pendingWork } from "../../../train/assemble.ts";
import { evidenceFor, gate, gateTime } from "../../../train/gate.ts";
import { setGuard } from "../../../train/guard.ts";
import { cancelRuns, type Shipment, ship } from "../../../train/release.ts";
import { adviceFor, openTrain, saveTrain } from "../../../train/train.ts";
import type { Context } from "../../command.ts";
import { atDesk } from "../../desk.ts";
import { showing, shown } from "../../shown.ts";
import type { TRAIN_ACTIONS } from "../../table/ship.ts";
import { readForPublishing } from "./shipping.ts";

type Action = (typeof TRAIN_ACTIONS)[number];
type Args = Shipment & { action?: Action; words?: string[]; shipped?: number } & {
  [Name in "train" | "base" | "eta" | "gate" | "summaryFile"]?: string;
} & { [Name in "adopt" | "all" | "abandoned"]?: boolean };
type Outcome = string | { message: string };

function needs(word: string | undefined, usage: string): string {
  if (!word) throw new UserError(`Say which: gsd train ${usage}`);
  return word;
}

async function status(crew: Crew, args: Args) {
  const { store, repository } = crew;
  const gateMs = args.gate ? millisecondsOf(args.gate) : gateTime(store);
  const [trains, lines] = [[] as object[], [] as string[]];
  for (const train of args.all ? trainsOf(store) : openTrains(store)) {
    const { branch, base, path, state, cars, pull } = train;
    const tip = state === "open" && existsSync(path) && (await repository.branchTip(branch));
    const evidence = tip ? await evidenceFor(crew, train, tip) : undefined;
    const isGated = Boolean(evidence?.checks.length && evidence.missing.length === 0);
    const recommendation = adviceFor(train, gateMs, Date.now());
    const label = tip ? await labelOf(crew, train, tip) : undefined;
    trains.push({ ...train, isGated, label, recommendation });
    const gated = evidence && (isGated ? "gate passed" : "not gated");
    const facts = [`for ${base}`, state, pull && `pull request #${pull}`, label, gated];
    const rows = cars.map((car) => [
      car.name,
      car.head?.slice(0, 7) ?? "planned",
      car.label ?? "",
      car.head ? car.title : (car.eta ?? "no ETA"),
    ]);
    const advice = `Advice: ${recommendation}${gateMs ? ` (a gate takes ${duration(gateMs)})` : " (no gate has been timed)"}`;
    const details = [state === "open" && (tip ? path : "Its worktree or branch is gone."), table(rows), tip && advice];
    lines.push(`${branch}: ${facts.filter(Boolean).join(", ")}`, indent(details.filter(Boolean).join("\n")));
  }
  const tracked = trainsOf(store).map(({ branch }) => branch);
  const candidates = (await repository.refs("refs/heads/cand/")).map((ref) => ref.replace("refs/heads/", ""));
  const untrackedCandidates = candidates.filter((name) => !tracked.includes(name));
  if (trains.length === 0) lines.push("No train is open. Start one with `gsd train init <branch>`.");
  for (const name of untrackedCandidates)
    lines.push(`${name} is in no train's record: gsd train init --adopt ${quote([name])}`);
  const gateSeconds = gateMs && gateMs / 1000;
  return { trains, untrackedCandidates, gateSeconds, message: lines.filter(Boolean).join("\n") };
}

const ACTIONS: Record<Action, (crew: Crew, args: Args, context: Context) => Promise<Outcome>> = {
  status,
  async init(crew, args) {
    const { branch, base, path } = await init(crew, needs(args.words?.[0], "init <branch>"), args);
    const inside = ["branch", "--format=%(refname:short)", "--merged", `refs/heads/${branch}`, "--no-merged", base];
    const held = (await crew.repository.run(inside)).split("\n").filter((name) => name && name !== branch);
    return `${branch} is a train for ${base}, in ${path}\nNext: gsd train fold ${quote(held) || "<branch or pull request>"}`;
  },
  async fold(crew, { words, train: named, eta }, { say }) {
    const train = openTrain(crew.store, named);
    const names = words ?? [needs(await crew.repository.currentBranch(), "fold <branch>")];
    const lines: string[] = [];
    for (const word of names) {
      // One that cannot be folded must not hide those that were.
      const car = await fold(crew, train, word, eta && timeOf(eta)).catch((error) => {
        for (const line of lines) say(line);
        throw error;
      });
      lines.push(
        `${train.branch} holds ${car.name} at ${car.head?.slice(0, 7)}.`,
        ...(await cancelRuns(crew, train, car)),
      );
    }
    return `${lines.join("\n")}\nWhen all is in: gsd train gate`;
  },
  async planned(crew, { words: [word, other] = [], train: named, eta }) {
    const train = openTrain(crew.store, named ?? other);
    const car = await lookUp(crew, train, needs(word, "planned <branch or pull request>"));
    const head = train.cars.find(({ name }) => name === car.name)?.head;
    if (head) throw new UserError(`${car.name} is folded already.`);
    couple(crew, train, { ...car, head, eta: eta && timeOf(eta) });
    return `${train.branch} expects ${car.name}.`;
  },
  async eta({ store }, { words: [word, when] = [], train: named }) {
    const train = openTrain(store, named);
    const car = train.cars.find(({ name }) => name === word || name === `#${word}`);
    if (!car)
      throw new UserError(`${train.branch} has no ${word ?? "such branch"}. Add it with \`gsd train planned\`.`);
    car.eta = when === "clear" ? undefined : timeOf(needs(when, "eta <branch> <+90m or clear>"));
    saveTrain(store, train);
    return `${car.name}: ${car.eta ?? "no ETA"}`;
  },
  async concurrency(crew) {
    const pending = await pendingWork(crew);
    const rows = pending.map(({ branch, ahead, isDirty, path }) => [
      branch,
      plural(ahead, "commit"),
      isDirty ? "uncommitted changes" : "",
      path,
    ]);
    const ready = pending.filter(({ canFold }) => canFold).map(({ branch }) => branch);
    const count = trainsOf(crew.store).length;
    const start =
      openTrains(crew.store).length > 0 ? "" : `gsd train init cand/next${count > 0 ? `-${count + 1}` : ""} && `;
    const advice = `These can share one gate and one pull request:\n  ${start}gsd train fold ${quote(ready)}`;
    const none = "Fewer than two worktrees have commits to fold, so no train is needed.";
    return { pending, message: `${table(rows)}\n${ready.length > 1 ? advice : none}`.trim() };
  },
  gate: (crew, args) => gate(crew, openTrain(crew.store, args.train ?? args.words?.[0])),
  async ship(crew, args, context) {
    const summary = args.summaryFile && (await readForPublishing(context, args.summaryFile));
    return ship(crew, openTrain(crew.store, args.train ?? args.words?.[0]), { ...args, summary });
  },
  async close({ store }, { words, train: named, abandoned, shipped }) {
    const train = openTrain(store, named ?? words?.[0]);
    const pull = shipped ?? train.pull;
    if (!abandoned && !pull)
      throw new UserError(`${train.branch} has not shipped. Give --abandoned, or --shipped <pull request>.`);
    saveTrain(store, { ...train, pull, state: abandoned ? "abandoned" : "released" });
    return `${train.branch} is closed, and its branch stays. \`gsd cleanup\` takes its worktree once that is merged.`;
  },
  async hook(crew, { words: [word] = [] }) {
    if (word !== "install" && word !== "uninstall") throw new UserError("Say which: gsd train hook install|uninstall");
    return setGuard(crew, word === "install");
  },
};

export const train = showing(({ action = "status", ...args }: Args, context) =>
  atDesk(context, async (crew) => {
    const act = (): Promise<Outcome> => ACTIONS[action](crew, args, context);
    const busy = "Another `gsd train` is at work, perhaps on the gate.";
    const onlyReads = action === "status" || action === "concurrency";
    const outcome = await (onlyReads ? act() : withLock(join(crew.project.stateDir, "train.lock"), 10_000, busy, act));
    const result = typeof outcome === "string" ? { message: outcome } : outcome;
    return shown(result, result.message);
  }),
);
