import type { Finding } from '../../domain/rollout/api.js';
import { baselineStep, findingsOf, verdictOn } from '../../domain/rollout/evidence.js';
import { rolloutSettings } from '../../domain/rollout/settings.js';
import { addEnding, emptyTally, USER_GROUPS } from '../../domain/rollout/stored.js';

export interface Behaviour {
  fails?: number;
  /** Times the usual time for each token. */
  slowness?: number;
  /** Times the usual length of a reply. */
  wordiness?: number;
  /** The chance of a thumb up. */
  liked?: number;
}

export interface Setting {
  incumbent: Behaviour;
  candidate: Behaviour;
  /** So many, who differ in the length of their replies. By default each request has its own. */
  users?: number;
  /** The engines are saturated, so that a token's time grows with a model's share of the traffic. */
  isSaturated?: boolean;
  /** Everything is so many times slower in each step than in the one before. */
  drift?: number;
  steps?: number[];
}

/** Standard deviations of logarithms. */
const SPREAD = { length: 0.8, user: 0.6, pace: 0.3 };
const FEEDBACK_SHARE = 0.1;
const REQUESTS_A_SECOND = 2;

/** One rollout, judged after each 50 requests, and less often once it has had thousands. */
export function simulate({ users, isSaturated, drift = 1, steps, ...behaviours }: Setting, random: () => number) {
  const plan = rolloutSettings.parse({ steps });
  const spread = (by: number) =>
    Math.exp(by * Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random()));
  const newUser = () => ({
    seat: 100 * random(),
    group: Math.floor(random() * USER_GROUPS),
    length: spread(SPREAD.user),
  });
  const regulars = Array.from({ length: users ?? 0 }, newUser);
  const inGroups = <Each>(make: () => Each) => Array.from({ length: USER_GROUPS }, make);
  const arm = () => ({
    steps: plan.steps.map(() => inGroups(emptyTally)),
    feedback: inGroups(() => ({ count: 0, sum: 0, squares: 0 })),
  });
  const arms = { incumbent: arm(), candidate: arm() };
  const inStep = ({ steps, feedback }: ReturnType<typeof arm>, step: number) => ({
    requests: steps[step - 1]!,
    feedback,
  });
  let requests = 0;
  let before: Finding[] | undefined;

  function ask(at: number, weight: number) {
    const user = regulars[Math.floor(random() * regulars.length)] ?? newUser();
    const side = user.seat < weight ? 'candidate' : 'incumbent';
    const { fails = 0, slowness = 1, wordiness = 1, liked } = behaviours[side];
    const load = isSaturated ? 1 + (side === 'candidate' ? weight : 100 - weight) / 33 : 1;
    const output_tokens = 100 * wordiness * user.length * spread(SPREAD.length);
    const seconds = 0.02 * output_tokens * slowness * drift ** at * load * spread(SPREAD.pace);
    addEnding(
      arms[side].steps[at]![user.group]!,
      random() < fails ? 'failed' : { seconds, input_tokens: 0, output_tokens },
    );
    if (liked === undefined || random() > FEEDBACK_SHARE) return;
    const sums = arms[side].feedback[user.group]!;
    const thumb = Number(random() < liked);
    Object.assign(sums, { count: sums.count + 1, sum: sums.sum + thumb, squares: sums.squares + thumb });
  }

  for (const [at, weight] of plan.steps.entries()) {
    const deadline = requests + plan.max_hold * REQUESTS_A_SECOND;
    for (let verdict = 'undecided'; verdict !== 'passed';) {
      for (const end = requests + Math.max(50, requests / 30); requests < end; requests++) ask(at, weight);
      const step = at + 1;
      const sides = {
        candidate: inStep(arms.candidate, step),
        incumbent: inStep(arms.incumbent, baselineStep(plan, step)),
      };
      const findings = findingsOf({ plan, step, ...sides, before, seconds: requests / REQUESTS_A_SECOND });
      verdict = verdictOn(findings);
      if (verdict === 'passed') before = findings;
      if (verdict === 'worse' || requests > deadline) return { isPromoted: false, verdict, weight, requests };
    }
  }
  return { isPromoted: true, verdict: 'passed', weight: 100, requests };
}
