/** Writes minutes as "45m", "2h" or "1h 30m". */
export function formatDuration(total) {
  const hours = Math.floor(total / 60);
  const minutes = total % 60;
  return [hours && `${hours}h`, minutes && `${minutes}m`].filter(Boolean).join(" ") || "0m";
}
