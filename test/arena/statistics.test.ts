import { describe, expect, it } from 'vitest';
import { evidenceOfWorse } from '../../domain/arena/evidence.js';
import { csvOf, rowsOf } from '../../domain/arena/leaderboard.js';
import { BattleLog } from '../../domain/arena/log.js';
import { choosePair } from '../../domain/arena/pairing.js';
import { ELO, rate } from '../../domain/arena/rating/ratings.js';
import { review } from '../../domain/arena/review.js';
import { arenaSettings } from '../../domain/arena/settings.js';
import { logOf, record, seeded, times } from './support.js';

const rated = (outcomes, options = {}) => rate(logOf(outcomes), ['people'], options);
const byName = ({ models }) => Object.fromEntries(models.map((model) => [model.name, model]));
const chanceOf = (points: number) => 1 / (1 + 10 ** (-points / 400));

describe('ratings', () => {
  // The 1987 American League East, from Agresti, Categorical Data Analysis, 2nd ed., section 10.6.
  const teams = ['Milwaukee', 'Detroit', 'Toronto', 'New York', 'Boston', 'Cleveland', 'Baltimore'];
  const wins = [
    '0 7 9 7 7 9 11',
    '6 0 7 5 11 9 9',
    '4 6 0 7 7 8 12',
    '6 8 6 0 6 7 10',
    '6 2 6 7 0 7 12',
    '4 4 5 6 6 0 6',
    '2 4 1 3 1 7 0',
  ];
  const season = wins.flatMap((row, a) =>
    row.split(' ').flatMap((count, b) => times(Number(count), teams[a]!, teams[b]!)),
  );

  it('are the published ones, with their errors, when the prior is off', () => {
    const { models } = rated(season, { prior: null, anchor: { model: 'Baltimore', rating: 0 } });
    const column = (key: string) => models.map((model) => (model[key] / ELO).toFixed(4)).join(' ');
    expect(models.map(({ name }) => name)).toEqual(teams);
    expect(column('celo_rating')).toBe('1.5814 1.4364 1.2945 1.2476 1.1077 0.6839 0.0000');
    expect(column('standard_error')).toBe('0.3433 0.3396 0.3367 0.3359 0.3339 0.3319 0.0000');
  });

  it('have the textbook error with no anchor, whatever other pairs tie, and warn where none exists', () => {
    const others = [...times(4000, 'x', 'y', 'tie'), ...times(100, 'x', 'y'), ...times(100, 'y', 'x')];
    const found = rated([...times(60, 'a', 'b'), ...times(40, 'b', 'a'), ...others], { prior: null });
    expect(byName(found).a.standard_error).toBeCloseTo((ELO / 2) * Math.sqrt(1 / 60 + 1 / 40), 3);
    expect(rated(times(5, 'a', 'b'), { prior: null }).warnings).toEqual([expect.stringMatching(/never lost/)]);
  });

  it('give the recorded win ratio', () => {
    const { a } = byName(rated([...times(3541, 'a', 'b'), ...times(3545, 'a', 'b', 'model_b')]));
    expect(a).toMatchObject({ num_battles: 7086, num_wins: 3541, win_ratio: 0.4997177533163985 });
  });

  it('do not depend on the order of battles, or on the side', () => {
    const swapped = season
      .toReversed()
      .map(({ model_a, model_b }) => ({ model_a: model_b, model_b: model_a, outcome: 'model_b' }));
    expect(rated(swapped)).toEqual(rated(season));
  });

  it("keep an unbeaten model finite, where the prior's pull balances its wins", () => {
    const { a, b } = byName(rated(times(50, 'a', 'b')));
    expect(a.celo_rating + b.celo_rating).toBeCloseTo(2000, 3);
    expect(50 * chanceOf(b.celo_rating - a.celo_rating)).toBeCloseTo(((a.celo_rating - 1000) * ELO) / 400 ** 2, 4);
  });

  it('take a tie as half a win, and an error as no battle', () => {
    const tied = byName(
      rated([
        ...times(9, 'a', 'b'),
        ...times(2, 'a', 'b', 'tie'),
        ...times(2, 'b', 'a', 'both_bad'),
        ...times(5, 'c', 'a', 'error_a'),
      ]),
    );
    const split = byName(rated([...times(11, 'a', 'b'), ...times(2, 'b', 'a')]));
    expect(tied.a).toMatchObject({ celo_rating: split.a.celo_rating, num_battles: 13, num_wins: 9, num_ties: 4 });
    expect(tied.c).toMatchObject({ celo_rating: null, num_battles: 0, num_errors: 5 });
  });

  it('warn of groups that have never met, and hold only its own to the anchor', () => {
    const found = rated([...times(3, 'a', 'b'), ...times(3, 'b', 'c'), ...times(3, 'x', 'y')], {
      anchor: { model: 'b', rating: 1500 },
    });
    expect(found.warnings).toEqual([expect.stringMatching(/^2 groups.*: a, b, c; x, y$/)]);
    const { b, x, y } = byName(found);
    expect([b.celo_rating, b.group, x.group, Math.round(x.celo_rating + y.celo_rating)]).toEqual([1500, 1, 2, 2000]);
  });

  it.each([0, 0.3])(
    'have intervals that cover 93 to 97 in 100, as the arena pairs them, with %s of battles tied',
    (tied) => {
      const random = seeded(1);
      const ids = [...'abcdefgh'];
      let covered = 0;
      let all = 0;
      for (let run = 0; run < 150; run++) {
        const truth = Object.fromEntries(ids.map((id) => [id, 300 * random()]));
        const mean = ids.reduce((sum, id) => sum + truth[id]!, 0) / ids.length;
        const log = new BattleLog();
        let ratings = {};
        for (let round = 0; round < 8; round++) {
          const outcomes = Array.from({ length: 100 }, () => {
            const [model_a, model_b] = choosePair(ids, (id) => ratings[id], random);
            const draw = random();
            const score = chanceOf(truth[model_a]! - truth[model_b]!);
            return { model_a, model_b, outcome: draw < tied ? 'tie' : draw < score + tied / 2 ? 'model_a' : 'model_b' };
          });
          ratings = byName(rate(record(log, outcomes), ['people']));
        }
        for (const id of ids) {
          const { low, high } = ratings[id].interval;
          covered += Number(low <= 1000 + truth[id]! - mean && 1000 + truth[id]! - mean <= high);
          all++;
        }
      }
      console.log(`With ${tied} tied, the intervals cover ${covered} of ${all}`);
      expect(Math.abs(covered / all - 0.95)).toBeLessThanOrEqual(0.02);
    },
  );
});

describe('the test for retirement, looked at after every battle', () => {
  function battlesUntilRetired(deficit: number, runs: number) {
    // For each number of wins, the fewest losses that are enough.
    const enough = [];
    for (let wins = 0, losses = 0; wins <= 10_000; enough[wins++] = losses) {
      while (evidenceOfWorse({ wins, losses }) < 20) losses++;
    }
    const random = seeded(2);
    const chance = chanceOf(-deficit);
    return Array.from({ length: runs }, () => {
      for (let battles = 1, wins = 0; battles <= 10_000; battles++) {
        if (random() < chance) wins++;
        if (battles - wins >= enough[wins]) return battles;
      }
      return Infinity;
    }).sort((a, b) => a - b);
  }

  it('retires an equal model at most 5% of the time in 10,000 battles', () => {
    const retired = battlesUntilRetired(0, 4000).filter(Number.isFinite).length;
    console.log(`${retired} of 4000 equal models are retired`);
    expect(retired / 4000).toBeLessThanOrEqual(0.05);
  });

  it('retires one that is 100 points behind in a median of at most 150', () => {
    const median = battlesUntilRetired(100, 4000)[2000];
    console.log(`The median is ${median}`);
    expect(median).toBeLessThanOrEqual(150);
  });
});

describe('pairing', () => {
  const even = (a: string, b: string) => [...times(200, a, b), ...times(200, b, a)];
  const settled = [...even('a', 'b'), ...even('c', 'd'), ...times(380, 'b', 'c'), ...times(20, 'c', 'b')];
  function shares(ids: string[], outcomes) {
    const ratings = byName(rated(outcomes));
    const random = seeded(3);
    const pairs = Array.from({ length: 4000 }, () => choosePair(ids, (id) => ratings[id], random).join(''));
    return (pattern: RegExp) => pairs.filter((pair) => pattern.test(pair)).length / pairs.length;
  }

  it('favours close matches, leaves none out, and takes either order', () => {
    const share = shares([...'abcd'], settled);
    expect(share(/ab|ba/)).toBeGreaterThan(2 * share(/ad|da/));
    expect([share(/ad|da/) > 0.02, share(/(.)\1/)]).toEqual([true, 0]);
    expect(share(/ab/) / share(/ba/)).toBeCloseTo(1, 0);
  });

  it('gives a newcomer most battles, unless it only fails', () => {
    expect(shares([...'abcdn'], settled)(/n/)).toBeGreaterThan(0.8);
    expect(shares([...'abcdn'], [...settled, ...times(2000, 'n', 'a', 'error_a')])(/n/)).toBeLessThan(0.3);
  });
});

describe('a review', () => {
  const settings = arenaSettings.parse({ anchor: 'anchor', retirement: { keep_top: 1, battle_budget: 100 } });
  const score = (wins: number, losses: number) => ({ wins, losses, ties: 0 });
  const entrant = (id: string, rest = {}) => ({
    id,
    phase: 1,
    role: 'chat',
    idle: 0,
    standing: { low: 1000, group: 1 },
    score: score(0, 0),
    ...rest,
  });
  const decided = (...entrants) =>
    review(entrants, 'champ', settings).map(({ submission_id, action, reason, spared }) => [
      submission_id,
      action,
      spared ?? reason,
    ]);

  it('retires on evidence or on the budget, says which, and spares those that it must', () => {
    const beaten = { score: score(5, 40) };
    expect(
      decided(
        entrant('top', { ...beaten, standing: { low: 1100, group: 1 } }),
        entrant('anchor', beaten),
        entrant('used', { ...beaten, protection: 'in use' }),
        entrant('worse', beaten),
        entrant('unlucky', { score: score(1, 5) }),
        entrant('old', { score: score(50, 50) }),
        entrant('idle', { role: 'reward', idle: 86_400 }),
        entrant('busy', { role: 'reward', idle: 80_000 }),
        entrant('gone', { role: 'retired', idle: 7 * 86_400 }),
        entrant('graced', { role: 'retired', idle: 6 * 86_400 }),
      ),
    ).toEqual([
      ['top', 'deactivate', 'it is among the top 1'],
      ['anchor', 'deactivate', 'it is the anchor'],
      ['used', 'deactivate', 'in use'],
      ['worse', 'deactivate', expect.stringMatching(/^underperforming: 5 won, 40 lost.*to 1, where 20 is enough/)],
      ['old', 'deactivate', expect.stringMatching(/^expired: .*budget of 100/)],
      ['idle', 'deactivate', expect.stringMatching(/^expired: nobody has used/)],
      ['gone', 'teardown', expect.stringMatching(/grace period of 7 d/)],
    ]);
  });

  it('counts the top places within each group', () => {
    const old = (id: string, low: number, group: number) =>
      entrant(id, { score: score(60, 40), standing: { low, group } });
    expect(decided(old('a', 1100, 1), old('b', 1000, 1), old('x', 900, 2)).map(([, , why]) => why.slice(0, 7))).toEqual(
      ['it is a', 'expired', 'it is a'],
    );
  });

  it('promotes the safe challenger with most evidence, against a bar that rises with their number', () => {
    const challenger = (id: string, wins: number, rest = {}) => entrant(id, { challenge: score(wins, 0), ...rest });
    expect(decided(challenger('alone', 9))).toHaveLength(1);
    expect(
      decided(
        challenger('a', 9),
        challenger('b', 20),
        challenger('c', 30),
        challenger('d', 40, { unsafe: 'unscored' }),
      ),
    ).toEqual([
      ['d', 'promote', 'unscored'],
      ['c', 'promote', expect.stringMatching(/^it beats champ: 30 won.*where 80 is enough/)],
      ['b', 'promote', 'the evidence for c is stronger'],
    ]);
  });
});

it('keeps a name that looks like a formula as text in CSV, and a negative number a number', () => {
  const { models } = rated([...times(1, '=cmd|"x"', '@a;+b'), ...times(1, '@a;+b', ' -1')], {
    anchor: { model: '@a;+b', rating: -5 },
  });
  const lines = csvOf(rowsOf(models, () => undefined, {})).split('\n');
  expect(lines.slice(1).map((line) => line.split(',')[1])).toEqual([`"'=cmd|""x"""`, `"'@a;'+b"`, `"' -1"`]);
  expect(lines[2]!.split(',')[3]).toBe('-5');
});
