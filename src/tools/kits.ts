import type { Shelf } from "../agent/toolbox.ts";

/** A shelf is read at the start of every chat, so it imports its kits' code only when one is opened. */
const SHELVES: Shelf[] = [];

/** Every kit that a session may load. */
export const kitsAt: Shelf = (site) => SHELVES.flatMap((shelf) => shelf(site));
