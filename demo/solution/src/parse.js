/** Reads "45m", "2h" or "1h30m" as minutes. */
export function parseDuration(text) {
  const [whole, hours = 0, minutes = 0] = /^(?:(\d+)h)?(?:(\d+)m)?$/.exec(text) ?? [];
  if (!whole) throw new Error(`"${text}" is not a duration such as 1h30m`);
  return Number(hours) * 60 + Number(minutes);
}
