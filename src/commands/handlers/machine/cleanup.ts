import { existsSync, globSync } from "node:fs";
import { join, resolve } from "node:path";
import { applyCleanup, findLeftovers } from "../../../care/cleanup.ts";
import { knownRepositories, type Litter, machineLitter, worktreeLitter } from "../../../care/machine/litter.ts";
import { sweep } from "../../../care/machine/sweep.ts";
import { agentDir, gsdHome } from "../../../config/paths.ts";
import { EXIT } from "../../../core/stops.ts";
import { listed, megabytes, messageOf, oneLine, plural, table, unique } from "../../../core/text.ts";
import { findProject } from "../../../git/project.ts";
import { Secrets } from "../../../guard/secrets.ts";
import { openStore } from "../../open-store.ts";
import { showing, shown } from "../../shown.ts";

const INCOMPLETE = 2;

export const cleanup = showing(async ({ apply = false, machine }: { apply?: boolean; machine?: boolean }, { cwd }) => {
  const isWide = machine || !findProject(cwd);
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
  if (isWide) await take(machineLitter());
  else {
    const { project, store } = await openStore(cwd);
    all.push(...(apply ? applyCleanup(project, store) : findLeftovers(project, store)));
  }
  const repositories = [findProject(cwd)?.commonDir ?? [], isWide ? await knownRepositories() : []].flat();
  for (const commonDir of unique(repositories)) await take(await worktreeLitter(commonDir));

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

export const secretSweep = showing(async ({ paths = [] }: { paths?: string[] }, { cwd, signal }) => {
  const project = findProject(cwd);
  const named = paths.map((path) => resolve(cwd, path));
  const states = unique([project?.commonDir ?? [], await knownRepositories()].flat()).map((dir) => join(dir, "gsd"));
  const records = [gsdHome(), ...states].flatMap((state) =>
    globSync("{,folders/*/}{transcripts,logs}", { cwd: state }).map((name) => join(state, name)),
  );
  const secrets = new Secrets(process.env, project?.root);
  const result = await sweep([join(agentDir(), "sessions"), ...records, ...named], secrets, signal);
  const { files, leaks, unread } = result;
  unread.push(...named.filter((path) => !existsSync(path)).map((path) => `${path} does not exist`));
  const advice = leaks.length > 0 ? " Replace those credentials: deleting a file does not take one back." : "";
  const lines = [
    ...leaks.map(
      ({ file, kinds, lines: at }) =>
        `${file}: ${listed(kinds)}, on ${plural(at.length, "line")}: ${listed(at.map(String))}`,
    ),
    ...unread.map((why) => `Not read: ${why}`),
    `Found secrets in ${leaks.length} of ${plural(files, "file")}.${advice}`,
  ];
  return shown(result, lines.join("\n"), leaks.length > 0 ? EXIT.error : unread.length > 0 ? INCOMPLETE : EXIT.done);
});
