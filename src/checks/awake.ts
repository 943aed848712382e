const TICK_MS = 250;

/** A timer that counts only the time in which this process ran, so that a sleeping laptop times nothing out. */
export class AwakeTimer {
  private counted = 0;
  private lastTick = performance.now();
  private readonly interval: NodeJS.Timeout;

  constructor(limitMs: number, onExpiry: () => void) {
    this.interval = setInterval(() => this.elapsed >= limitMs && onExpiry(), Math.max(1, Math.min(TICK_MS, limitMs)));
  }

  get elapsed(): number {
    const now = performance.now();
    this.counted += Math.min(now - this.lastTick, 4 * TICK_MS);
    this.lastTick = now;
    return this.counted;
  }

  restart(): void {
    this.counted = 0;
    this.lastTick = performance.now();
  }

  stop(): void {
    clearInterval(this.interval);
  }
}
