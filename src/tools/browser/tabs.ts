/** One session's browser: its profile, its current page, and what has happened there. */
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import type { Browser, BrowserContext, BrowserContextOptions, Locator, Page, Request, Route } from "playwright-core";
import type { Host } from "../../agent/toolbox.ts";
import { refusalOf } from "../../agent/tools.ts";
import { clip } from "../../core/text.ts";
import { judge } from "../../guard/addresses.ts";
import { refused, untrusted } from "../untrusted.ts";
import { startChromium } from "./chromium.ts";
import { prompt } from "./prompts.ts";

const ACTION_MS = 8000;
const NAVIGATION_MS = 30_000;
const SETTLE_MS = 2000;
const SNAPSHOT_CHARS = 12_000;
const KEPT_EVENTS = 200;

export interface Mock {
  /** The same as a line of a Playwright test. */
  code: string;
  answer(route: Route): Promise<void>;
}

export interface Exchange {
  request: Request;
  outcome: string;
}

function keep<T>(list: T[], item: T): void {
  if (list.push(item) > KEPT_EVENTS) list.shift();
}

export class Tabs {
  readonly host: Host;
  readonly mocks = new Map<string, Mock>();
  readonly console: string[] = [];
  readonly network: Exchange[] = [];
  /** What was done in this profile, as lines of a Playwright test, and the options that it was done with. */
  script: string[] = [];
  options: BrowserContextOptions = {};
  current: Page | undefined;
  private browser: Browser | undefined;
  private context: BrowserContext | undefined;
  /** Errors and dialogs that the model has not been told of. */
  private news: string[] = [];
  private readonly inFlight = new Set<Request>();
  private readonly verdicts = new Map<string, ReturnType<typeof judge>>();

  constructor(host: Host) {
    this.host = host;
  }

  get page(): Page {
    if (this.current?.isClosed()) this.current = this.context?.pages().at(-1);
    if (!this.current || !this.browser?.isConnected()) throw new Error(prompt("no-page"));
    return this.current;
  }

  /** The project's own servers and files may be opened, and other private addresses may not. */
  async refusalOf(url: URL): Promise<string | undefined> {
    if (url.protocol === "file:") return refusalOf(this.host, fileURLToPath(url), false);
    const verdict = this.verdicts.get(url.origin) ?? judge(url, this.host.preferences, true);
    this.verdicts.set(url.origin, verdict);
    const why = await verdict;
    return typeof why === "string" ? refused(why, url).message : undefined;
  }

  /** With `options`, or with no browser yet, this starts a fresh profile. */
  async ensure(options?: BrowserContextOptions): Promise<Page> {
    if (!this.browser?.isConnected()) {
      this.browser = await startChromium(this.host, (address) => this.admits(address));
      this.context = undefined;
      await this.guard(this.browser);
    }
    if (options || !this.context) {
      await this.context?.close();
      this.options = options ?? this.options;
      this.script = [...this.mocks.values()].map(({ code }) => code);
      // A service worker's requests would pass by the routes.
      const fixed = { serviceWorkers: "block", acceptDownloads: false } as const;
      this.context = await this.browser.newContext({ ...this.options, ...fixed });
      await this.watch(this.context);
    }
    if (!this.current || !this.context.pages().includes(this.current)) this.current = await this.context.newPage();
    return this.current;
  }

  private log(text: string, isNews: boolean): void {
    keep(this.console, clip(text, 500));
    if (isNews) keep(this.news, clip(text, 300));
  }

  private async admits(address: string): Promise<boolean> {
    const url = URL.parse(address);
    if (!url) return false;
    const refusal = await this.refusalOf(url).catch(String);
    if (refusal) this.log(refusal, true);
    return !refusal;
  }

  /** Playwright's routes see only the first step of a redirect. The browser itself reports every one. */
  private async guard(browser: Browser): Promise<void> {
    const session = await browser.newBrowserCDPSession();
    session.on("Fetch.requestPaused", async ({ requestId, request }) => {
      const answer = (await this.admits(request.url))
        ? session.send("Fetch.continueRequest", { requestId })
        : session.send("Fetch.failRequest", { requestId, errorReason: "BlockedByClient" });
      // The page may have gone meanwhile.
      await answer.catch(() => undefined);
    });
    await session.send("Fetch.enable");
  }

  private async watch(context: BrowserContext): Promise<void> {
    const ended = (request: Request, outcome: string): void => {
      this.inFlight.delete(request);
      keep(this.network, { request, outcome });
    };
    context.setDefaultTimeout(ACTION_MS);
    context.setDefaultNavigationTimeout(NAVIGATION_MS);
    context
      .on("page", (page) => {
        this.current = page;
      })
      .on("console", (message) => {
        const isError = message.type() === "error";
        // Chromium's own message for a request that failed does not say which.
        const { url } = message.location();
        this.log(`${message.type()}: ${message.text()}${isError && url ? ` (${url})` : ""}`, isError);
      })
      .on("weberror", (error) => this.log(`uncaught: ${error.error().message}`, true))
      .on("dialog", (dialog) => {
        this.log(`${dialog.type()} accepted: ${dialog.message()}`, true);
        this.script.push('page.once("dialog", (dialog) => dialog.accept());');
        dialog.accept().catch(() => undefined);
      })
      .on("request", (request) => /^(fetch|xhr|document)$/.test(request.resourceType()) && this.inFlight.add(request))
      .on("response", (response) => ended(response.request(), String(response.status())))
      .on("requestfailed", (request) => ended(request, request.failure()?.errorText ?? "failed"));
    for (const [pattern, { answer }] of this.mocks) await context.route(pattern, answer);
  }

  async mock(pattern: string, mock: Mock | undefined): Promise<void> {
    const context = (await this.ensure()).context();
    const old = this.mocks.get(pattern);
    if (old) {
      await context.unroute(pattern, old.answer);
      this.mocks.delete(pattern);
      this.script.push(`await page.unroute(${JSON.stringify(pattern)});`);
    }
    if (!mock) return;
    await context.route(pattern, mock.answer);
    this.mocks.set(pattern, mock);
    this.script.push(mock.code);
  }

  /** A reference of the last snapshot, a selector, a field's label or visible text. */
  async locate(target: string): Promise<Locator> {
    const { page } = this;
    const reference = /^(?:\[?ref=|@)?((?:f\d+)?e\d+)\]?$/.exec(target)?.[1];
    if (reference) return page.getByRef(reference);
    if (/^(css|xpath|text|role)=|^[#.[]\S/.test(target)) return page.locator(target);
    const exact = { exact: true };
    const readings = [
      page.getByLabel(target, exact),
      page.getByPlaceholder(target, exact),
      page.getByRole("button", { name: target, ...exact }),
      page.getByRole("link", { name: target, ...exact }),
      page.getByText(target, exact),
      page.getByLabel(target),
    ];
    for (const reading of readings) if ((await reading.count()) > 0) return reading;
    return page.getByText(target);
  }

  /** Gives the requests that an action set off a moment to end. */
  async settle(): Promise<void> {
    const deadline = performance.now() + SETTLE_MS;
    do await sleep(100);
    while (this.inFlight.size > 0 && performance.now() < deadline);
    this.inFlight.clear();
    await this.page.waitForLoadState("domcontentloaded");
  }

  /** What the model has not been told yet. */
  takeNews(): string {
    return this.news.splice(0).slice(-10).join("\n");
  }

  /** The page as the model sees it. `why` is an error, which may quote the page. */
  async describe(why = ""): Promise<string> {
    const { page } = this;
    const whole = await this.host.secrets.redact(await page.ariaSnapshot({ mode: "ai" }));
    const pages = page.context().pages();
    const text = prompt("page", {
      why,
      title: clip(await page.title(), 200),
      url: clip(page.url(), 300),
      tabs: pages.length > 1 && `tab ${pages.indexOf(page) + 1} of ${pages.length}`,
      news: this.takeNews(),
      snapshot: clip(whole, SNAPSHOT_CHARS),
      isCut: whole.length > SNAPSHOT_CHARS,
    });
    return untrusted(page.url(), text);
  }

  async close(): Promise<void> {
    await this.browser?.close();
  }
}
