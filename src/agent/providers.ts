import { setTimeout as sleep } from "node:timers/promises";
import type { ModelRuntime } from "@earendil-works/pi-coding-agent";
import type { Fault } from "../core/provider-faults.ts";
import { Halt } from "../core/stops.ts";
import { clip, duration, messageOf, oneLine } from "../core/text.ts";
import type { Store } from "../store/store.ts";
import { isExpiredAwsLogin, isOllama, ollamaWindow, refreshAws } from "./endpoints.ts";
import type { Route } from "./models.ts";
import { isOutside } from "./outside/agents.ts";

const LONGEST_BACKOFF_MS = 60_000;
const LONGEST_WAIT_MS = 8 * 86_400_000;
/** A provider that has not answered yet is more likely set up wrongly than down. */
const FIRST_CONTACT_MS = 15_000;
const UNSTATED_LIMIT_MS = 6 * 3_600_000;
const STATED_WAITS = 100;

const REMEDIES = {
  login: "refused the key or login. Set a valid API key in the environment, or run `gsd` and type /login",
  outside: "cannot work. Start that agent by itself to check its login and models, or choose another with --model",
  aws: "has no valid AWS credentials. Sign in again, or give the command that does as awsAuthRefresh in ~/.gsd/agent/settings.json",
  billing: "refused for billing reasons. Add credit, or choose another model with --model",
  "unknown-model": "is not known at its endpoint. Check the model's id and base URL, or choose another with --model",
  rejected: "rejects these requests. Check its settings in models.json, or choose another model with --model",
  transient: "cannot be reached. Check the connection and the provider's status",
  limit: "stays over its limit. Wait for the quota, or choose another model with --model",
};

interface Health {
  hasAnswered?: boolean;
  /** The renewal of its login since it last answered, and when that ended. */
  renewal?: Promise<boolean>;
  renewedAt?: number;
  /** Faults in a row, and the time waited for them. */
  faults: number;
  waitedMs: number;
  /** The units whose requests it has rejected since it last answered. */
  rejectedUnits?: Set<string>;
  unusable?: string;
}

/** The state of each model, shared by all sessions. Every request passes through `choose`. */
export class Providers {
  private readonly store: Store;
  private readonly runtime: ModelRuntime;
  private readonly patienceMs: number;
  private readonly health = new Map<string, Health>();
  private readonly windows = new Map<string, number>();
  private readonly lastAsked = new Map<string, number>();

  constructor(store: Store, runtime: ModelRuntime, patienceMs: number) {
    this.store = store;
    this.runtime = runtime;
    this.patienceMs = patienceMs;
  }

  private healthOf({ name }: Route): Health {
    const health = this.health.get(name) ?? { faults: 0, waitedMs: 0 };
    this.health.set(name, health);
    return health;
  }

  /** Cooldowns are stored, so that a restart respects them. */
  private coolsUntil({ name }: Route): number {
    return this.store.fact<number>(`cooldown ${name}`) ?? 0;
  }

  /** The first route that may be asked, as soon as there is one. Undefined if `giveUp` comes first. */
  async choose(routes: Route[], signal: AbortSignal, giveUp: () => boolean): Promise<Route | undefined> {
    for (let announced = 0; !giveUp(); await sleep(100, undefined, { signal })) {
      const usable = routes.filter((route) => !this.healthOf(route).unusable);
      if (usable.length === 0) {
        throw new Halt("provider", routes.map((route) => this.healthOf(route).unusable).join("\n"));
      }
      const ready = usable.find((route) => this.coolsUntil(route) <= Date.now());
      if (ready) return ready;
      const until = Math.min(...usable.map((route) => this.coolsUntil(route)));
      if (until !== announced && until !== this.store.fact("waiting-until")) {
        const text = `Waiting ${duration(until - Date.now())} for the provider, until ${new Date(until).toLocaleString("sv")}.`;
        this.store.setFact("waiting-until", until, { event: "provider-wait", text });
      }
      announced = until;
    }
    return undefined;
  }

  /** Waits until `gapMs` have passed since the provider's last request. */
  async pace({ model: { provider } }: Route, gapMs: number, signal: AbortSignal): Promise<void> {
    const turn = Math.max(performance.now(), (this.lastAsked.get(provider) ?? -gapMs) + gapMs);
    this.lastAsked.set(provider, turn);
    if (gapMs > 0) await sleep(Math.max(0, turn - performance.now()), undefined, { signal });
  }

  /** The window that the server really has, where it would cut a longer request in silence. */
  async hardWindow({ name, model }: Route, signal: AbortSignal): Promise<number | undefined> {
    if (!isOllama(model) || this.windows.has(name)) return this.windows.get(name);
    const tokens = await ollamaWindow(model, (await this.runtime.getAuth(model))?.auth.apiKey, signal);
    if (tokens) this.windows.set(name, tokens);
    return tokens;
  }

  answered(route: Route): void {
    Object.assign(this.healthOf(route), {
      hasAnswered: true,
      renewal: undefined,
      renewedAt: undefined,
      faults: 0,
      waitedMs: 0,
      rejectedUnits: undefined,
    });
  }

  /**
   * Whether a rejection is about the model, not one conversation: it has hit two units, or the first request of all.
   */
  rejectsAll(route: Route, unitId: string, isFirstTurn: boolean): boolean {
    const health = this.healthOf(route);
    health.rejectedUnits = new Set([...(health.rejectedUnits ?? []), unitId]);
    return health.rejectedUnits.size > 1 || (isFirstTurn && !health.hasAnswered);
  }

  /** Cools a model down, or sets it aside for this run. `askedAt` is when the refused request was sent. */
  async faulted(
    route: Route,
    fault: Exclude<Fault, { kind: "overflow" }>,
    message: string,
    askedAt = Number.POSITIVE_INFINITY,
    signal?: AbortSignal,
  ): Promise<void> {
    const health = this.healthOf(route);
    const said = clip(oneLine(message), 300);
    // Requests that were sent with the old login share one renewal.
    if (fault.kind === "login" && askedAt <= (health.renewedAt ?? Number.POSITIVE_INFINITY)) {
      health.renewal ??= this.refreshLogin(route, message, signal).finally(() => {
        health.renewedAt = performance.now();
      });
      if (await health.renewal) return;
    }
    if (fault.kind === "limit" || fault.kind === "transient") {
      const now = Date.now();
      // Sessions that were in flight when the first one was refused report the same fault.
      if (this.coolsUntil(route) > now && this.coolsUntil(route) >= (fault.until ?? 0)) return;
      const backoff = Math.min(LONGEST_BACKOFF_MS, 1000 * 2 ** health.faults++);
      const waitMs = fault.until ? Math.max(fault.until - now, 250) : backoff;
      const ifDown = health.hasAnswered ? this.patienceMs : Math.min(FIRST_CONTACT_MS, this.patienceMs);
      health.waitedMs += waitMs;
      const mayWait = fault.until
        ? health.faults <= STATED_WAITS && waitMs <= LONGEST_WAIT_MS
        : health.waitedMs <= (fault.kind === "limit" ? UNSTATED_LIMIT_MS : ifDown);
      if (mayWait) {
        return this.store.setFact(`cooldown ${route.name}`, now + waitMs, {
          event: "provider-fault",
          text: `${route.name}: ${said}`,
        });
      }
    }
    if (health.unusable) return;
    const remedy = isExpiredAwsLogin(route.model, message) ? "aws" : fault.kind;
    health.unusable = `${route.name} ${REMEDIES[isOutside(route.model) && remedy !== "limit" ? "outside" : remedy]}. It said: ${said}`;
    this.store.note({ event: "provider-unusable", text: `${route.name} is set aside for this run: ${said}` });
  }

  private async refreshLogin(route: Route, message: string, signal: AbortSignal | undefined): Promise<boolean> {
    if (isExpiredAwsLogin(route.model, message)) {
      return refreshAws((text) => this.store.note({ event: "notice", text }), signal);
    }
    if (!this.runtime.isUsingOAuth(route.model.provider)) return false;
    // No token lasts this long, so Pi fetches a new one. It may then object that the new one does not either.
    await this.runtime.getAuth(route.model, { minOAuthValidityMs: 365 * 86_400_000 }).catch((error) => {
      this.store.note({
        event: "login-refreshed",
        text: /validity|expires/i.test(messageOf(error))
          ? undefined
          : `The login could not be refreshed: ${messageOf(error)}`,
      });
    });
    return true;
  }
}
