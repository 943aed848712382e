/** Each attempt's latest snapshot is kept under this prefix, by the attempt's id. */
export const attemptRefs = (milestoneId: string): string => `refs/gsd/${milestoneId}/attempts/`;

/** Keeps a delivered milestone's task commits reachable. */
export const taskCommitsRef = (milestoneId: string): string => `refs/gsd/${milestoneId}/tasks`;
