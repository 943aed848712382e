import { CALLER, isOutside } from "./agents.ts";
import type { Guest, Visit } from "./guest.ts";

/** A session's outside agent, if its model is one. A fallback may change that from turn to turn. */
export class Seat {
  private guest: Guest | undefined;

  async guestFor(visit: Visit): Promise<Guest | undefined> {
    const { name, model } = visit.route;
    if (this.guest?.visit.route.name !== name) await this.close();
    if (this.guest || !isOutside(model)) return this.guest;
    this.guest =
      model.provider === CALLER
        ? new (await import("./caller-guest.ts")).CallerGuest(visit)
        : new (await import("./acp-guest.ts")).AcpGuest(visit);
    return this.guest;
  }

  async close(): Promise<void> {
    await this.guest?.close();
    this.guest = undefined;
  }
}
