/** Runs each job once all those that were given before it have ended, however they did. */
export type Serial = <T>(job: () => T | Promise<T>) => Promise<T>;

export function oneAtATime(): Serial {
  let last: Promise<unknown> = Promise.resolve();
  return (job) => {
    const result = last.then(job);
    last = result.catch(() => undefined);
    return result;
  };
}
