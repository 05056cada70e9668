// Apart from safety.ts, so that the client and the command can ask this without loading zod.

/** Only if the whole interval is, so that a few unlucky replies deactivate nothing. */
export function isClearlyUnder(
  { interval }: { interval: { high: number } | null },
  minimum: number | null | undefined,
): boolean {
  return interval !== null && interval.high < (minimum ?? 0);
}
