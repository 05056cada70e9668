import { BattleLog } from '../../domain/arena/log.js';
import { packOutcomes, unpack, type BattleOutcome } from '../../domain/arena/outcomes.js';

/** Mulberry32. */
export function seeded(seed: number) {
  return () => {
    let mixed = (seed += 0x6d2b79f5);
    mixed = Math.imul(mixed ^ (mixed >>> 15), mixed | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

export function record(log: BattleLog, outcomes: BattleOutcome[]) {
  const { names, rows } = unpack(packOutcomes(outcomes));
  log.append(names, rows, 'people', '');
  return log;
}

export const logOf = (outcomes: BattleOutcome[]) => record(new BattleLog(), outcomes);

export function times(
  count: number,
  model_a: string,
  model_b: string,
  outcome: BattleOutcome['outcome'] = 'model_a',
): BattleOutcome[] {
  return Array(count).fill({ model_a, model_b, outcome });
}

export const csvOf = (outcomes: BattleOutcome[]) =>
  [
    'model_a,model_b,winner',
    ...outcomes.map(({ model_a, model_b, outcome }) => [model_a, model_b, outcome].join()),
  ].join('\n');
