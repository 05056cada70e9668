import { ELO, MEAN_RATING, PRIOR_POINTS, type Rated } from './rating/ratings.js';

/** So that every model goes on playing, and none waits long for its first battle. */
const SHARE_BY_LOT = 0.2;

/** Two different models, in random order. A pair's chance follows how much its next battle would narrow their intervals. */
export function choosePair(
  ids: string[],
  ratingOf: (id: string) => Rated | undefined,
  random: () => number = Math.random,
): [string, string] {
  const players = ids.map((id) => {
    const { celo_rating, standard_error, group, num_battles = 0, num_errors = 0 } = ratingOf(id) ?? {};
    // One that never answers would stay a newcomer, and take most battles for good.
    const answers = (num_battles + 1) / (num_battles + num_errors + 1);
    return {
      id,
      group,
      answers,
      rating: celo_rating ?? MEAN_RATING,
      variance: 1 + (standard_error ?? PRIOR_POINTS) ** 2,
    };
  });
  const isByLot = random() < SHARE_BY_LOT;
  const pick = (
    among: typeof players,
    weightOf: (player: (typeof players)[number]) => number,
  ): (typeof players)[number] => {
    const weights = among.map((player) => (isByLot ? 1 : player.answers * weightOf(player)));
    let left = random() * weights.reduce((sum, weight) => sum + weight);
    return among.find((_, index) => (left -= weights[index]!) < 0) ?? among.at(-1)!;
  };

  const one = pick(players, ({ variance }) => variance);
  const other = pick(
    players.filter((player) => player !== one),
    ({ rating, variance, group }) => {
      if (group !== one.group) return (one.variance + variance + PRIOR_POINTS ** 2) / 4;
      const chance = 1 / (1 + Math.exp((rating - one.rating) / ELO));
      return chance * (1 - chance) * (one.variance + variance);
    },
  );
  return random() < 0.5 ? [one.id, other.id] : [other.id, one.id];
}
