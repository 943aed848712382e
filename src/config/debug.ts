let startedAt: number | undefined;

export function enableDebug(): void {
  startedAt = performance.now();
}

/** One line on stderr under `--debug`. The caller masks secrets. */
export function debug(text: string): void {
  if (startedAt !== undefined) {
    process.stderr.write(
      `[debug ${(performance.now() - startedAt).toFixed(0)}ms] ${JSON.stringify(text).slice(1, -1)}\n`,
    );
  }
}
