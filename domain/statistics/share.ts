export interface Interval {
  low: number;
  high: number;
}

const Z_95 = 1.959963984540054;

/** Wilson's, at 95%. Unlike the standard error, it does not shrink to nothing when all or none are hits. */
export function intervalOf(hits: number, total: number): Interval {
  const share = hits / total;
  const shrink = Z_95 ** 2 / total;
  const centre = (share + shrink / 2) / (1 + shrink);
  const radius = (Z_95 * Math.sqrt((share * (1 - share)) / total + shrink / (4 * total))) / (1 + shrink);
  return { low: hits === 0 ? 0 : centre - radius, high: hits === total ? 1 : centre + radius };
}

/** In whole numbers, but 0% and 100% only if they are exact. */
export function percentText(share: number): string {
  const whole = Math.round(100 * share);
  if (whole === 100 && share < 1) return `${Math.floor(1000 * share) / 10}%`;
  return whole === 0 && share > 0 ? `${Math.ceil(1000 * share) / 10}%` : `${whole}%`;
}

export function intervalText({ low, high }: Interval): string {
  return `${percentText(low)} to ${percentText(high)}`;
}

/** Such as "100% (91% to 100%)". */
export function shareText(share: number, interval: Interval): string {
  return `${percentText(share)} (${intervalText(interval)})`;
}
