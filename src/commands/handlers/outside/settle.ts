/** For a task whose caller has left, or whose run died in a session that should not go on. */
import { headOf, taskUnit } from "../../../core/ids.ts";
import { UserError } from "../../../core/stops.ts";
import { milestoneNamed, taskNamed } from "../../../steering/queue.ts";
import { openOffers, putOffer } from "../../../store/offers.ts";
import { atDesk } from "../../desk.ts";
import { saying } from "../../shown.ts";
import { fullUnit } from "../steer/milestones.ts";

type SettleArgs = { task: string; reason: string; apply?: boolean };

export const settle = saying(({ task: given, reason, apply }: SettleArgs, context) =>
  atDesk(context, async ({ store, secrets }) => {
    const task = fullUnit(store, given, "task");
    const why = await secrets.redact(reason);
    return store.db.change({ event: "settle" }, () => {
      const unit = taskUnit(milestoneNamed(store, headOf(task)), taskNamed(store, task));
      const attempt = taskNamed(store, task).status === "working" && store.attempts.current(unit);
      if (!attempt) return `${unit.id} has no session to settle.`;
      const offer = openOffers(store).find(({ attemptId }) => attemptId === attempt.id);
      const isAsking = store.questions.open().some(({ unitId }) => unitId === unit.id);
      if (isAsking) throw new UserError(`${unit.id} waits for an answer. \`gsd questions\` shows it.`);
      if (store.runs.live() && !offer)
        throw new UserError(`The live run has ${unit.id} in hand. \`gsd stop\` ends it.`);
      const effect = offer
        ? "is offered to the next caller"
        : "starts a fresh session, and this attempt counts as failed";
      if (!apply) return `Nothing was changed. With --apply, ${unit.id} ${effect}.`;
      store.note({ event: "settled", unitId: unit.id, text: `Settled: ${why}` });
      if (offer) putOffer(store, { ...offer, isTaken: false });
      else store.attempts.close(unit, "failed", why);
      return `${unit.id} ${effect}. Its work so far is kept.`;
    });
  }),
);
