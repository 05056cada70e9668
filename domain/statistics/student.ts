/** Beyond so many degrees of freedom the distribution is the normal one, to three digits. */
const MOST_FREEDOM = 1000;

/** The value that Student's t exceeds with the chance `tail`, which is under a half. */
export function studentQuantile(tail: number, freedom: number): number {
  const degrees = Math.min(freedom, MOST_FREEDOM);
  let low = 0;
  let high = Math.PI / 2;
  for (let step = 0; step < 50; step++) {
    const angle = (low + high) / 2;
    if (centralShare(angle, degrees) < 1 - 2 * tail) low = angle;
    else high = angle;
  }
  return Math.sqrt(degrees) * Math.tan(low);
}

/** The chance that |t| is under √degrees × tan(angle). For whole degrees it is a finite series in the cosine. */
function centralShare(angle: number, degrees: number): number {
  const isOdd = degrees % 2 === 1;
  let sum = 0;
  let term = isOdd ? Math.cos(angle) : 1;
  for (let power = Number(isOdd); power <= degrees - 2; power += 2) {
    sum += term;
    term *= (Math.cos(angle) ** 2 * (power + 1)) / (power + 2);
  }
  return isOdd ? ((angle + Math.sin(angle) * sum) * 2) / Math.PI : Math.sin(angle) * sum;
}
