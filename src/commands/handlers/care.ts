import { statSync } from "node:fs";
import { conclude, examine } from "../../care/doctor.ts";
import { describeAnomalies, findAnomalies } from "../../care/forensics.ts";
import { fileIssue } from "../../care/issue.ts";
import { examineMachine } from "../../care/machine/health.ts";
import { readTranscript } from "../../care/transcript.ts";
import { loadPreferences } from "../../config/preferences.ts";
import { tidyId } from "../../core/ids.ts";
import { EXIT, UserError } from "../../core/stops.ts";
import { indent, megabytes, table } from "../../core/text.ts";
import { loosenings, TRUST_FACT } from "../../engine/workshop.ts";
import { requireProject } from "../../git/project.ts";
import { Secrets } from "../../guard/secrets.ts";
import { renderEntries } from "../../report/journal.ts";
import { storeFile } from "../../store/database.ts";
import { Store } from "../../store/store.ts";
import { trustServers } from "../../tools/mcp/servers.ts";
import { projectAt } from "../../tools/place.ts";
import { type Context, handler } from "../command.ts";
import { openStore } from "../open-store.ts";

export const doctor = handler({
  run({ fix = false, machine, noModel }: { fix?: boolean; machine?: boolean; noModel?: boolean }, { cwd }: Context) {
    if (fix && machine) throw new UserError("--machine only reports. `gsd cleanup --machine --apply` tidies up.");
    return machine ? examineMachine(cwd).then((issues) => conclude(cwd, issues, [])) : examine(cwd, fix, !noModel);
  },
  render: ({ issues, fixesApplied, summary }) =>
    [
      ...fixesApplied.map((text) => `fixed: ${text}`),
      ...issues.map(({ severity, message }) => `${severity}: ${message}`),
      summary,
    ].join("\n"),
  exitCode: ({ ok }) => (ok ? EXIT.done : EXIT.error),
});

export const forensics = handler({
  async run({ issue: title, ...wish }: { issue?: string; repo?: string; anyway?: boolean }, context: Context) {
    if (title === undefined && (wish.repo || wish.anyway)) throw new UserError("--repo and --anyway go with --issue.");
    const { project, store } = await openStore(context.cwd);
    const anomalies = findAnomalies(store);
    if (title === undefined) return { anomalies };
    const preferences = loadPreferences(project.root).values;
    const sender = { project, preferences, secrets: new Secrets(process.env, project.root), signal: context.signal };
    return {
      anomalies,
      url: await fileIssue(sender, { title, ...wish }, describeAnomalies(anomalies), context.confirm),
    };
  },
  render: ({ anomalies, url }) => url ?? describeAnomalies(anomalies),
});

export const logs = handler({
  async run({ unit, lines = 50 }: { unit?: string; lines?: number }, { cwd }: Context) {
    const { project, store } = await openStore(cwd);
    if (!unit) return { journal: store.journalTail(lines) };
    const id = tidyId(unit);
    const attempt = store.attempts.under().findLast(({ unitId }) => unitId === id || unitId.endsWith(`/${id}`));
    if (!attempt) throw new UserError(`No session has run for ${id}. \`gsd logs\` shows the units that have.`);
    return { transcript: readTranscript(project.stateDir, attempt) };
  },
  render: ({ journal, transcript }) =>
    transcript?.map(({ role, text }) => `--- ${role}\n${text}`).join("\n") ??
    (renderEntries(journal ?? []) || "The journal is empty."),
});

export const inspect = handler({
  run(_: unknown, { cwd }: Context) {
    const { stateDir } = requireProject(cwd);
    const stat = statSync(storeFile(stateDir), { throwIfNoEntry: false });
    if (!stat) throw new UserError("This project has no store yet. The first run makes it.");
    const { db } = new Store(stateDir);
    const tables = ["milestones", "tasks", "attempts", "runs", "questions", "evidence", "memories", "journal"];
    const rows = Object.fromEntries(
      tables.map((name) => [name, db.get<{ count: number }>(`SELECT count(*) AS count FROM ${name}`)?.count]),
    );
    return {
      file: storeFile(stateDir),
      bytes: stat.size,
      format: db.pragma("user_version"),
      journalMode: db.pragma("journal_mode"),
      integrity: db.pragma("integrity_check"),
      rows,
    };
  },
  render: ({ rows, bytes, ...facts }) =>
    table(Object.entries({ ...facts, size: megabytes(bytes), ...rows }).map(([name, value]) => [name, String(value)])),
});

export const trust = handler({
  run(_: unknown, { cwd }: Context) {
    const { root, stateDir } = projectAt(cwd);
    const trusted = loosenings(loadPreferences(root));
    const store = new Store(stateDir, true);
    store.setFact(TRUST_FACT, trusted, { event: "trusted" });
    return { trusted: [...trusted, ...trustServers(root, store)] };
  },
  render: ({ trusted }) =>
    trusted.length > 0
      ? `Accepted, until they change:\n${indent(trusted.join("\n"))}`
      : "This project's preferences do not change the sandbox, and it defines no MCP server.",
});
