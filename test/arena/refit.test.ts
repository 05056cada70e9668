import { expect, it } from 'vitest';
import type { BattleOutcome } from '../../domain/arena/outcomes.js';
import { rate, type LastFit } from '../../domain/arena/rating/ratings.js';
import { logOf, record, seeded, times } from './support.js';

const MODELS = 320;

/** Each model meets only those of its own time, so that every interval depends on a long chain of battles. */
function seasons(): BattleOutcome[] {
  const random = seeded(1);
  return Array.from({ length: 20 * MODELS }, (_, at) => {
    const a = at % (MODELS - 1);
    const b = Math.min(MODELS - 1, a + 1 + Math.floor(5 * random()));
    return { model_a: `m${a}`, model_b: `m${b}`, outcome: random() < 0.5 ? 'model_a' : 'model_b' };
  });
}

it.each([{}, { anchor: { model: 'm7', rating: 1200 } }])(
  'a refit of a large group gives the ratings of a fresh fit, and its intervals to within 5%: %j',
  (options) => {
    const log = logOf(seasons());
    const last: LastFit = { covariances: new Map() };
    const errorOf = (name: string, { models }) => models.find((model) => model.name === name).standard_error;
    const before = rate(log, ['people'], options, last);
    const [kept] = last.covariances.values();

    const refit = (votes: BattleOutcome[]) => {
      const quick = rate(record(log, votes), ['people'], options, last);
      const fresh = rate(log, ['people'], options);
      for (const { name, celo_rating, standard_error } of fresh.models) {
        expect(quick.models.find((model) => model.name === name)!.celo_rating).toBeCloseTo(celo_rating!, 3);
        expect(Math.abs(errorOf(name, quick) - standard_error!)).toBeLessThanOrEqual(0.05 * standard_error!);
      }
      return quick;
    };
    refit(times(1, 'm3', 'm4'));
    // These join the two ends of the chain, which also narrows the intervals of models that took no part.
    const joined = refit([...times(10, 'm0', 'm319'), ...times(10, 'm319', 'm0')]);
    expect(errorOf('m317', joined)).toBeLessThan(0.95 * errorOf('m317', before));
    expect([...last.covariances.values()][0]).toBe(kept);

    refit(times(1, 'newcomer', 'm4'));
    refit([...times(3, 'second', 'newcomer'), ...times(2, 'third', 'second'), ...times(4, 'm200', 'third')]);
    expect([...last.covariances.values()][0]).toBe(kept);
  },
);
