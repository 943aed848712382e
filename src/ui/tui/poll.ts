const TICK_MS = 250;

/** Calls `look` now and a few times a second, but never for more than a tenth of the time. Gives the way to stop. */
export function poll(look: () => void): () => void {
  let timer: NodeJS.Timeout;
  const tick = (): void => {
    const startedAt = performance.now();
    look();
    timer = setTimeout(tick, Math.max(TICK_MS, 10 * (performance.now() - startedAt)));
  };
  tick();
  return () => clearTimeout(timer);
}
