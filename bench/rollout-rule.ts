import { simulate, type Setting } from '../test/rollout/simulation.js';
import { seeded } from '../test/support/seeded.js';
import { median, type Figure } from './figures.js';

const RUNS = 400;
const FLAKY = { fails: 0.01 };
const LIKED = { liked: 0.7 };
const RARELY = { atMost: 5 };
const ALWAYS = { atLeast: 100 };

/** Each has its target for how often the candidate is rolled back. */
const CASES: [name: string, setting: Partial<Setting>, target?: Pick<Figure, 'atMost' | 'atLeast'>][] = [
  ['equal', {}, RARELY],
  ['equal, and both fail 1%', { incumbent: FLAKY, candidate: FLAKY }, RARELY],
  ['equal, with feedback', { incumbent: LIKED, candidate: LIKED }, RARELY],
  ['equal, on saturated engines', { isSaturated: true }, RARELY],
  ['equal, with 100 users', { users: 100 }, RARELY],
  ['equal, with 30 users', { users: 30 }],
  ['fails 20%', { candidate: { fails: 0.2 } }, ALWAYS],
  ['fails 3%', { candidate: { fails: 0.03 } }],
  ['3 times slower', { candidate: { slowness: 3 } }, ALWAYS],
  ['3 times slower, on saturated engines', { candidate: { slowness: 3 }, isSaturated: true }, ALWAYS],
  ['1.1 times slower', { candidate: { slowness: 1.1 } }],
  ['50% thumbs up against 70%', { incumbent: LIKED, candidate: { liked: 0.5 } }],
];

/** Simulated rollouts under the default settings. */
export function* rolloutRule(): Generator<Figure> {
  const random = seeded(1);
  for (const [name, setting, target] of CASES) {
    const runs = Array.from({ length: RUNS }, () => simulate({ incumbent: {}, candidate: {}, ...setting }, random));
    const back = runs.filter(({ isPromoted }) => !isPromoted);
    yield { name: `${name}: rolled back`, samples: [(100 * back.length) / RUNS], unit: '%', ...target };
    if (back.length > 0)
      yield { name: '  at', samples: back.map(({ weight }) => weight), unit: '%', atMost: target?.atLeast && 25 };
    yield {
      name: "  the alias's requests until the end",
      samples: [median(runs.map(({ requests }) => requests))],
      unit: 'requests',
    };
  }
}
