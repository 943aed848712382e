/** The project's past and present. */
import { join } from "node:path";
import { PACKAGE_DIR, readText } from "../../../config/paths.ts";
import { UserError } from "../../../core/stops.ts";
import { plural, table } from "../../../core/text.ts";
import { proofTable } from "../../../core/verdicts.ts";
import { Git } from "../../../git/git.ts";
import { boardOf, renderBoard } from "../../../report/board.ts";
import { amountOf, localTime, percent } from "../../../report/figures.ts";
import { renderEntries } from "../../../report/journal.ts";
import { countByStatus, describeCounts, paragraphs, section } from "../../../report/layout.ts";
import { milestoneInHand } from "../../../report/outlook.ts";
import { progressOf } from "../../../report/progress.ts";
import { cellsOf, renderSpending, SPEND_COLUMNS, spendingBy } from "../../../report/spending.ts";
import { type Context, handler } from "../../command.ts";
import { readStore } from "../../open-store.ts";

export const visualize = handler({
  async run({ milestone }: { milestone?: string }, { cwd, dashboard }: Context) {
    const { store } = await readStore(cwd);
    const id = milestone && milestoneInHand(store, milestone);
    await dashboard?.(store, id);
    return boardOf(store, id) ?? null;
  },
  render: (board) =>
    board ? renderBoard(board) : "No milestone yet. Start one with `gsd new-project` or `gsd auto <spec>`.",
});

type HistoryArgs = { count?: number; cost?: boolean; phase?: boolean; model?: boolean };

export const history = handler({
  async run({ count = 20, cost, phase, model }: HistoryArgs, { cwd }: Context) {
    const { attempts } = (await readStore(cwd)).store;
    const groupings = ([cost && "slice", phase && "phase", model && "model"] as const).flatMap((by) => by || []);
    const [all, shown] = groupings.length > 0 ? [attempts.under(), []] : [[], attempts.latest(count)];
    const groups = groupings.map((by) => ({ by, rows: spendingBy(all, by) }));
    return { groups, attempts: shown.map(({ inbox: _, returns: __, ...attempt }) => attempt) };
  },
  render({ groups, attempts }) {
    if (groups.length > 0) return groups.map(({ by, rows }) => renderSpending(`By ${by}`, rows)).join("\n\n");
    const rows = attempts.map((attempt) => [
      localTime(attempt.startedAt).slice(5, 16),
      attempt.type === "execute-task" ? attempt.unitId : `${attempt.type.split("-")[0]} ${attempt.unitId}`,
      attempt.outcome ?? "open",
      ...cellsOf(attempt),
    ]);
    return rows.length > 0
      ? table([["Started", "Unit", "Outcome", ...SPEND_COLUMNS], ...rows])
      : "No session has run yet.";
  },
});

export const stats = handler({
  async run(_: unknown, { cwd }: Context) {
    const { project, store } = await readStore(cwd);
    const { progress, heads } = progressOf(store);
    const delivered = heads.filter(({ status }) => status === "delivered").map(({ id }) => store.milestones.get(id));
    const work = store.attempts.under().filter(({ type, outcome }) => type === "execute-task" && outcome !== null);
    const byTask = [...Map.groupBy(work, ({ unitId }) => unitId).values()];
    const isClean = ([first, second]: typeof work): boolean =>
      !second && first?.outcome === "accepted" && Object.keys(first.returns).length === 0;
    const git = new Git(project.root);
    const count = async (...args: string[]): Promise<number> =>
      Number((await git.maybe(["rev-list", "--count", ...args, "HEAD"])) ?? 0);
    const deliveries = new Map(store.journalOf(["delivered"]).map(({ unitId, at }) => [unitId, at]));
    const [total, byGsd] = await Promise.all([count(), count("--grep=^GSD-Unit: ")]);
    return {
      milestones: progress.milestones,
      slices: progress.slices,
      tasks: progress.tasks,
      criteria: countByStatus(proofTable(delivered).rows),
      firstTry: byTask.length > 0 ? byTask.filter(isClean).length / byTask.length : null,
      spend: store.attempts.spend(),
      commits: { total, byGsd },
      timeline: heads.map(({ id, title, status }) => ({
        id,
        title,
        status,
        deliveredAt: deliveries.get(id),
        spend: store.attempts.spend(id),
      })),
    };
  },
  render({ criteria, firstTry, spend, commits, timeline, ...counts }) {
    const facts = [
      ...Object.entries(counts).map(([what, { done, total }]) => [
        what.replace(/^./, (letter) => letter.toUpperCase()),
        `${done} of ${total} done`,
      ]),
      ["Criteria", describeCounts(criteria) || "none delivered"],
      ["First try", firstTry === null ? "no task yet" : `${percent(firstTry)} of tasks landed without being sent back`],
      ["Spent", amountOf(spend)],
      ["Commits", `${commits.total} on this branch, ${commits.byGsd} by gsd`],
    ];
    const days = timeline.map(({ id, title, status, deliveredAt, spend: own }) => [
      id,
      deliveredAt && status === "delivered" ? new Date(deliveredAt).toLocaleDateString("sv") : status,
      amountOf(own),
      title,
    ]);
    return paragraphs(table(facts), table(days));
  },
});

export const progress = handler({
  async run(_: unknown, { cwd }: Context) {
    const { store } = await readStore(cwd);
    const recent = store.journalOf(["task-landed", "delivered", "planned", "reviewed"]).slice(-5);
    return { ...progressOf(store).progress, recent, captures: store.notes.waiting("capture").length };
  },
  render({ milestones, tasks, activeMilestone, recent, blockers, nextAction, captures }) {
    const inHand = activeMilestone ? `. In hand: ${activeMilestone.id} ${activeMilestone.title}` : "";
    return paragraphs(
      `${milestones.done}/${milestones.total} milestones, ${tasks.done}/${tasks.total} tasks${inHand}`,
      recent.length > 0 && section("Lately", [renderEntries(recent)]),
      section("Needs you", [...blockers, ...(captures > 0 ? [`${plural(captures, "capture")}: gsd triage`] : [])]),
      `Next: ${nextAction}`,
    );
  },
});

const NOTIFICATIONS = {
  error: ["attempt-failed", "task-stuck", "run-halted"],
  warning: ["warning", "attention", "question-asked"],
  success: ["delivered", "part-delivered"],
  info: ["notice", "reviewed"],
};
const CLEARED_FACT = "notifications cleared";

export const notifications = handler({
  async run(
    { filter, count = 30 }: { filter?: keyof typeof NOTIFICATIONS | "clear"; count?: number },
    { cwd }: Context,
  ) {
    const { store } = await readStore(cwd);
    if (filter === "clear") store.setFact(CLEARED_FACT, store.journalEnd());
    const after = store.fact<number>(CLEARED_FACT) ?? 0;
    const events = filter && filter !== "clear" ? NOTIFICATIONS[filter] : Object.values(NOTIFICATIONS).flat();
    return store
      .journalOf(events)
      .filter(({ id }) => id > after)
      .slice(-count);
  },
  render: (entries) => renderEntries(entries) || "There are no notifications.",
});

export const changelog = handler({
  run({ version }: { version?: string }) {
    const releases = (readText(join(PACKAGE_DIR, "CHANGELOG.md")) ?? "")
      .split(/^## /m)
      .slice(1)
      .map((section) => ({
        version: section.split(/\s/, 1)[0] ?? "",
        notes: section.slice(section.indexOf("\n")).trim(),
      }));
    const wanted = releases.filter((release) => !version || release.version === version.replace(/^v/, ""));
    if (wanted.length === 0)
      throw new UserError(
        `There is no version ${version}. There are: ${releases.map((release) => release.version).join(", ")}.`,
      );
    return wanted;
  },
  render: (releases) => releases.map(({ version, notes }) => `${version}\n\n${notes}`).join("\n\n"),
});
