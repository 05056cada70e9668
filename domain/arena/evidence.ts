const STAKES = [0.025, 0.05, 0.1, 0.2, 0.4, 0.8];

/**
 * What a gambler would hold who began with 1, split it among the stakes, and bet in every battle that the model loses.
 * Unless the model is worse, that ever reaches 1/α with a chance of at most α (Ville), however often one looks.
 */
export function evidenceOfWorse({ wins, losses }: { wins: number; losses: number }): number {
  const fortunes = STAKES.map((stake) => Math.exp(losses * Math.log1p(stake) + wins * Math.log1p(-stake)));
  return Math.min(Number.MAX_VALUE, fortunes.reduce((sum, each) => sum + each) / STAKES.length);
}
