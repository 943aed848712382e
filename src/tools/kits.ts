import { skillShelf } from "../agent/skills/offer.ts";
import type { Shelf } from "../agent/toolbox.ts";
import { memoryShelf } from "../memory/shelf.ts";

/** A shelf is read at the start of every chat, so it imports its kits' code only when one is opened. */
const SHELVES: Shelf[] = [memoryShelf, skillShelf];

/** Every kit that a session may load. */
export const kitsAt: Shelf = async (site) =>
  (await Promise.all(SHELVES.map((shelf) => shelf(site))))
    .flat()
    .filter(({ name }) => !site.preferences.avoid_skills.includes(name));
