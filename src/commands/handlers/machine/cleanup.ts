import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { applyCleanup, findLeftovers } from "../../../care/cleanup.ts";
import { imageLitter } from "../../../care/machine/images.ts";
import { type Litter, machineLitter, worktreeLitter } from "../../../care/machine/litter.ts";
import { knownRepositories, knownStates } from "../../../care/machine/probes.ts";
import { type Leak, sweep } from "../../../care/machine/sweep.ts";
import { freeBytes } from "../../../checks/slots.ts";
import { agentDir, gsdHome } from "../../../config/paths.ts";
import { loadPreferences } from "../../../config/preferences.ts";
import { EXIT, UserError } from "../../../core/stops.ts";
import { listed, megabytes, messageOf, oneLine, plural, table } from "../../../core/text.ts";
import { findProject } from "../../../git/project.ts";
import { Secrets } from "../../../guard/secrets.ts";
import { alertIfScheduled } from "../../../remote/desktop.ts";
import { openStore } from "../../open-store.ts";
import { showing, shown } from "../../shown.ts";

const INCOMPLETE = 2;

type Args = { apply?: boolean; machine?: boolean; ifFreeBelow?: string };

function limitOf(given: string): number {
  const limit = given === "config" ? loadPreferences(undefined).values["machine.disk_warn_gb"] : Number(given);
  if (!(limit > 0)) throw new UserError(`--if-free-below takes a number of gigabytes, or config, not "${given}".`);
  return limit;
}

export const cleanup = showing(async ({ apply = false, machine, ifFreeBelow }: Args, { cwd }) => {
  if (!machine && !findProject(cwd)) {
    throw new UserError(`${cwd} is in no project. \`gsd cleanup --machine\` looks at the whole machine.`);
  }
  const free = Math.min(...[cwd, homedir()].map(freeBytes)) / 2 ** 30;
  if (ifFreeBelow !== undefined && free >= limitOf(ifFreeBelow)) {
    return shown(
      { applied: false, leftovers: [], kept: [] },
      `${free.toFixed(1)} GB are free, so nothing was looked at.`,
    );
  }
  const all: Litter[] = [];
  let exitCode: number = EXIT.done;
  const take = async (found: Litter[]): Promise<void> => {
    all.push(...found);
    for (const litter of found.filter(({ keptBecause }) => apply && !keptBecause)) {
      await Promise.try(() => litter.remove?.()).catch((error) => {
        [litter.keptBecause, exitCode] = [oneLine(messageOf(error)), EXIT.error];
      });
    }
  };
  if (machine) {
    // Images come first, so that a container which goes now still protects its image.
    await take(imageLitter());
    await take(machineLitter());
    for (const commonDir of knownRepositories(cwd)) await take(await worktreeLitter(commonDir));
  } else {
    const { project, store } = await openStore(cwd);
    all.push(...(apply ? applyCleanup(project, store) : findLeftovers(project, store)));
    await take(await worktreeLitter(project.commonDir));
  }

  const leftovers = all.filter(({ keptBecause }) => !keptBecause).map(({ what, bytes }) => ({ what, bytes }));
  const kept = all.flatMap(({ what, keptBecause: why }) => (why ? [{ what, why }] : []));
  const outcome = apply
    ? "Deleted."
    : `Nothing was deleted. \`gsd cleanup${machine ? " --machine" : ""} --apply\` deletes these.`;
  const lines = [
    ...kept.map(({ what, why }) => `Kept ${what}: ${why}.`),
    table(leftovers.map(({ what, bytes }) => [bytes ? megabytes(bytes) : "", what])),
    leftovers.length > 0 ? outcome : "There is nothing to clean up.",
  ];
  return shown({ applied: apply, leftovers, kept }, lines.filter(Boolean).join("\n"), exitCode);
});

const describe = ({ file, kinds, lines }: Leak): string =>
  `${file}: ${listed(kinds)}, on ${plural(lines.length, "line")}: ${listed(lines.map(String))}`;

export const secretSweep = showing(async (args: { paths?: string[]; apply?: boolean }, { cwd, signal }) => {
  const named = (args.paths ?? []).map((path) => resolve(cwd, path));
  const states = [gsdHome(), ...knownStates(cwd)];
  const records = states.flatMap((state) => [join(state, "transcripts"), join(state, "logs")]);
  const own = [join(agentDir(), "sessions"), ...records];
  const secrets = new Secrets(process.env, findProject(cwd)?.root);
  const result = await sweep([...own, ...named], args.apply ? own : [], secrets, signal);
  const { files, leaks, masked, unread } = result;
  unread.push(...named.filter((path) => !existsSync(path)).map((path) => `${path} does not exist`));
  const found = leaks.length + masked.length;
  const advice = "Replace those credentials: masking or deleting a file does not take one back.";
  const lines = [
    ...masked.map((leak) => `Masked ${describe(leak)}`),
    ...leaks.map(describe),
    ...unread.map((why) => `Skipped: ${why}`),
    found > 0
      ? `Found secrets in ${found} of ${plural(files, "file")}. ${advice}`
      : `No secret was found in ${plural(files, "file")}.`,
    ...(leaks.length > 0 ? ["--apply masks them in gsd's own records that have not changed for an hour."] : []),
  ];
  const alarm = `${plural(leaks.length, "record")} may hold a secret. \`gsd secret-sweep\` says where.`;
  if (leaks.length > 0) await alertIfScheduled(loadPreferences(undefined).values, alarm);
  return shown(result, lines.join("\n"), leaks.length > 0 ? EXIT.error : unread.length > 0 ? INCOMPLETE : EXIT.done);
});
