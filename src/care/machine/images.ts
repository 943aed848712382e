/** The Docker images that `cleanup` may remove: versions that two newer ones have replaced, and dangling ones. */
import { join } from "node:path";
import { Slots } from "../../checks/slots.ts";
import { gsdHome } from "../../config/paths.ts";
import { loadPreferences } from "../../config/preferences.ts";
import { UserError } from "../../core/stops.ts";
import { UNIT_MS } from "../../core/time.ts";
import type { Litter } from "./litter.ts";
import { containers, dockerDetails, outputOf } from "./probes.ts";

const KEPT_VERSIONS = 2;
const VERSION = /^(.+:v?)(\d+(?:\.\d+)*)(?:[-.]?(alpha|beta|preview|rc)\.?(\d*))?(-[\w.-]+)?$/;
const FLOATING = /:(latest|[\w.-]*-development|local-[\w.-]*)$/;

interface Image {
  Id: string;
  RepoTags: string[] | null;
  RepoDigests: string[] | null;
  Created?: string;
  Size: number;
  Metadata?: { LastTagTime?: string };
}

/** A tag competes only within its repository and variant, and with versions of as many parts. */
export function supersededTags(tags: string[]): string[] {
  const versions = tags.flatMap((tag) => {
    // By the alphabet, the stages are in their order, and the release comes last.
    const [, name, numbers, stage = "release", count = "", variant = ""] = VERSION.exec(tag) ?? [];
    if (!numbers) return [];
    return { tag, family: `${name} ${variant}`, parts: numbers.split(".").length, rank: `${numbers} ${stage}${count}` };
  });
  const { compare } = new Intl.Collator("en", { numeric: true });
  versions.sort((a, b) => compare(b.rank, a.rank));
  return [...Map.groupBy(versions, ({ family }) => family).values()].flatMap((kin) => {
    const byParts = Map.groupBy(kin, ({ parts }) => parts);
    const isAlias = (parts: number): boolean => parts <= 2 && parts < Math.max(...byParts.keys());
    return [...byParts].flatMap(([parts, rivals]) =>
      isAlias(parts) ? [] : rivals.slice(KEPT_VERSIONS).map(({ tag }) => tag),
    );
  });
}

/** A pin with no tag stands for the whole repository. */
function isPinned({ Id, RepoTags, RepoDigests }: Image, pin: string): boolean {
  const glob = RegExp.escape(pin.trim().replace(/^(docker\.io\/)?(library\/)?/, "")).replaceAll("\\*", ".*");
  const isId = /^(sha256:)?[\da-f]{12,}$/.test(pin) && Id.includes(pin);
  return (
    isId || [Id, ...(RepoTags ?? []), ...(RepoDigests ?? [])].some((name) => new RegExp(`^${glob}($|[:@])`).test(name))
  );
}

/** Why an image cannot go just now. A test may be about to start a container from it. */
function busyBecause({ Id }: Image, all: { Image: string }[] | undefined): string | undefined {
  if (!all) return "docker cannot say whether a container uses it";
  if (all.some((container) => container.Image === Id)) return "a container uses it";
  const tickets = new Slots(join(gsdHome(), "slots")).tickets();
  return tickets.some(({ startedAt, kind }) => startedAt && kind !== "build") ? "tests are running" : undefined;
}

export function imageLitter(): Litter[] {
  const { "machine.prune_images": isOn, "machine.image_pins": pins } = loadPreferences(undefined).values;
  const tagged = dockerDetails<Image>("image", "images", "-q", "--no-trunc") ?? [];
  const dangling = dockerDetails<Image>("image", "images", "-q", "--no-trunc", "--filter", "dangling=true") ?? [];
  const existing = containers();
  const litterOf = (image: Image, name: string, hours: number): Litter => {
    // Docker gives the year 1 for a time that it does not know, and a reproducible build 1970.
    const at = Math.max(...[image.Created, image.Metadata?.LastTagTime].map((time) => Date.parse(time ?? "") || 0));
    const reasons: [unknown, string][] = [
      [pins.some((pin) => isPinned(image, pin)), "it is pinned"],
      [image.RepoTags?.some((tag) => FLOATING.test(tag)), "it has a floating tag"],
      [at <= 0, "its age is not known"],
      [Date.now() - at < hours * UNIT_MS.h, `it was built or tagged within ${hours} hours`],
    ];
    const why = reasons.find(([applies]) => applies)?.[1] ?? busyBecause(image, existing);
    return {
      what: `the image ${name}`,
      bytes: image.Size,
      keptBecause: why ?? (isOn ? undefined : "machine.prune_images is off"),
      remove(): void {
        const busy = busyBecause(image, containers());
        if (busy || outputOf("docker", "rmi", name) === undefined)
          throw new UserError(busy ?? "docker did not remove it");
      },
    };
  };
  const old = supersededTags(tagged.flatMap(({ RepoTags }) => RepoTags ?? []));
  return [
    ...tagged.flatMap((image) =>
      old.filter((tag) => image.RepoTags?.includes(tag)).map((tag) => litterOf(image, tag, 6)),
    ),
    ...dangling.filter(({ RepoTags }) => !RepoTags?.length).map((image) => litterOf(image, image.Id, 24)),
  ];
}
