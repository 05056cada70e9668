// A step passes once the candidate is shown to be within each margin. It is rolled back once the candidate is shown to
// be worse by half of one. The two overlap, so that enough traffic settles it.
import { estimatesOf, type Estimate } from '../statistics/clusters.js';
import type { Sums } from '../statistics/means.js';
import { differenceBounds, shareBounds } from '../statistics/sequential-test.js';
import type { Interval } from '../statistics/share.js';
import type { Finding } from './api.js';
import type { RolloutPlan } from './settings.js';
import type { Tally } from './stored.js';

/** One model's, for each group of users. */
export interface Arm {
  requests: Tally[];
  /** Of the whole rollout, since it comes late and does not depend on the load. */
  feedback: Sums[];
}

export interface Trial {
  plan: RolloutPlan;
  /** From 1. */
  step: number;
  candidate: Arm;
  /** In the step that `baselineStep` gives. */
  incumbent: Arm;
  /** What the step before this one passed on. */
  before?: Finding[];
  /** Since the first step began. */
  seconds: number;
}

const ERROR_RATE = 0.05;
const METRICS = 3;
const FEWEST_VALUES = 20;
/** About as many pieces as it takes to settle a step. */
const FEEDBACK_NEEDED = 200;

/** Where the candidate's loss lies, at the chance `tail` for each end. Null while there is too little to say. */
type Loss = (tail: number) => Interval | null;
type Pair = [own: Estimate, other: Estimate];

/** The two are compared over the same time, as long as both get traffic. After that it is the incumbent's busiest step. */
export function baselineStep({ steps }: RolloutPlan, step: number): number {
  return steps[step - 1] === 100 ? 1 : step;
}

export function findingsOf(trial: Trial): Finding[] {
  return [errorsIn(trial), latencyIn(trial), feedbackIn(trial)];
}

export function verdictOn(findings: Finding[]): 'passed' | 'worse' | 'undecided' {
  if (findings.some(({ verdict }) => verdict === 'worse')) return 'worse';
  return findings.some(({ verdict }) => verdict === 'undecided') ? 'undecided' : 'passed';
}

function judge({ plan }: Trial, loss: Loss, margin: number, allowed = margin): [Finding['verdict'], Interval | null] {
  const shown = loss(ERROR_RATE / 2);
  if (!shown) return ['undecided', null];
  // Any metric in any step can end a rollout, so they share the chance of a false alarm.
  const isWorse = loss(ERROR_RATE / METRICS / plan.steps.length)!.low > margin / 2;
  return [isWorse && shown.high >= margin ? 'worse' : shown.high < allowed ? 'within' : 'undecided', shown];
}

/** An early step need only show that the next cannot cost the alias's callers, all together, more than the margin. */
function widened(margin: number, { plan, step }: Trial): number {
  return Math.min(4 * margin, (margin * 100) / (plan.steps[step] ?? 100));
}

function pairOf({ candidate, incumbent }: Trial, clustersOf: (arm: Arm) => Sums[]): Pair {
  return estimatesOf([clustersOf(candidate), clustersOf(incumbent)]) as Pair;
}

function errorsIn(trial: Trial): Finding {
  const pair = pairOf(trial, ({ requests }) =>
    requests.map(({ failed, answered }) => ({ count: failed + answered, sum: failed, squares: failed })),
  );
  const loss: Loss = (tail) => {
    if (pair.some(({ count }) => count === 0)) return null;
    const [own, other] = pair.map(({ mean, effective }) => shareBounds(mean * effective, effective, tail / 2));
    return { low: own!.low - other!.high, high: own!.high - other!.low };
  };
  const margin = widened(trial.plan.error_margin, trial);
  const [verdict, interval] = judge(trial, loss, trial.plan.error_margin, margin);
  const [own, other] = pair.map(({ mean, count }) => `${Math.round(mean * count) || 0} of ${count}`);
  const note = `The candidate failed ${own} requests, and the incumbent ${other}.${interval ? inPoints(interval, margin) : ''}`;
  return { metric: 'errors', verdict, ...sidesOf(pair), interval, margin, note };
}

/**
 * By geometric means, which a few very long requests do not sway. Users differ in the length of what they ask, so with
 * few of them only the time for each token may be settled. That decides where the whole times do not gainsay it.
 */
function latencyIn(trial: Trial): Finding {
  const { plan, step } = trial;
  const weight = plan.steps[step - 1]!;
  // With no incumbent beside it, a busy machine could not be told from a slow model.
  const earlier = weight === 100 && trial.before?.find(({ metric }) => metric === 'latency');
  if (earlier)
    return { ...earlier, note: `It was compared at ${plan.steps[step - 2]}%, when both had traffic. ${earlier.note}` };
  // A busier model is slower.
  const load = Math.log(Math.max(1, weight / (100 - weight)));
  const limit = Math.log(plan.latency_margin);
  const judged = (pair: Pair): [Finding['verdict'], Interval | null] => {
    const [own, other] = pair;
    const allowing = { ...own, mean: own.mean - load };
    const [verdict, logs] = judge(
      trial,
      (tail) => (areEnough(pair) ? differenceBounds(allowing, other, limit, tail) : null),
      limit,
    );
    return [verdict, logs && { low: Math.exp(logs.low + load), high: Math.exp(logs.high + load) }];
  };
  const whole = pairOf(trial, ({ requests }) =>
    requests.map(({ answered, sum, squares }) => ({ count: answered, sum, squares })),
  );
  const paced = pairOf(trial, ({ requests }) =>
    requests.map((each) => ({ count: each.answered, sum: each.paced_sum, squares: each.paced_squares })),
  );
  const byRequest = judged(whole);
  const byToken = judged(paced);
  // One that rambles is no slower for each token, and one that is brief is no faster.
  const [own, other] = whole;
  const longer = own.mean - other.mean - load;
  const agrees =
    byToken[0] === 'worse'
      ? longer > limit
      : byToken[0] === 'within' && longer < 2 * Math.sqrt(own.variance + other.variance);
  const isByToken = byRequest[0] === 'undecided' && agrees;
  const [verdict, interval] = isByToken ? byToken : byRequest;

  const margin = rounded(Math.exp(limit + load));
  const { candidate, incumbent } = sidesOf(whole, Math.exp);
  const note = interval
    ? `The candidate typically took ${rounded(candidate.value!)} s, and the incumbent ${rounded(incumbent.value!)} s. ` +
      `${isByToken ? 'For each token it takes' : 'It takes'} ${rounded(interval.low)} to ${rounded(interval.high)} times as long, where ${margin} is allowed.`
    : tooFew('answers', whole);
  return { metric: 'latency', verdict, candidate, incumbent, interval, margin, note };
}

function feedbackIn(trial: Trial): Finding {
  const { plan, step, seconds } = trial;
  const pair = pairOf(trial, ({ feedback }) => feedback);
  const allowed = widened(plan.feedback_margin, trial);
  const known = { metric: 'feedback', ...sidesOf(pair), margin: -allowed } as const;
  if (plan.feedback === 'ignored')
    return {
      ...known,
      verdict: 'not_measured',
      interval: null,
      note: 'Feedback is not counted: rollout.feedback is ignored.',
    };

  // One made-up thumb each way keeps a few that all agree from passing for certainty.
  const padded = ({ variance, effective, ...rest }: Estimate): Estimate => ({
    ...rest,
    effective,
    variance: variance + 0.5 / effective ** 2,
  });
  const loss: Loss = (tail) =>
    areEnough(pair) ? differenceBounds(padded(pair[1]), padded(pair[0]), 2 * plan.feedback_margin, tail) : null;
  const [verdict, lost] = judge(trial, loss, plan.feedback_margin, allowed);
  const interval = lost && { low: Math.max(-1, -lost.high), high: Math.min(1, -lost.low) };
  const [own, other] = pair.map(({ mean, count }) => `${Number((100 * mean).toFixed(1))}% of ${count}`);
  const note = interval
    ? `The candidate's feedback is ${own}, and the incumbent's ${other}.${inPoints(interval, -allowed)}`
    : tooFew('pieces of feedback', pair);

  const pieces = pair[0].effective + pair[1].effective;
  const expected = (pieces / seconds) * plan.max_hold * Math.min(0.5, plan.steps[step - 1]! / 100);
  const isAwaited = plan.feedback === 'required' || (pieces >= FEWEST_VALUES && expected >= 2 * FEEDBACK_NEEDED);
  if (verdict !== 'undecided' || isAwaited) return { ...known, verdict, interval, note };
  return {
    ...known,
    verdict: 'not_measured',
    interval,
    note: `Too little feedback is sent to wait for it.${pieces > 0 ? ` ${note}` : ''}`,
  };
}

function areEnough(pair: Pair): boolean {
  return pair.every(({ count }) => count >= FEWEST_VALUES);
}

function sidesOf(pair: Pair, shown = (mean: number): number => mean): Pick<Finding, 'candidate' | 'incumbent'> {
  const [candidate, incumbent] = pair.map(({ count, mean }) => ({ value: count > 0 ? shown(mean) : null, count }));
  return { candidate: candidate!, incumbent: incumbent! };
}

function tooFew(what: string, [own, other]: Pair): string {
  return `It takes ${FEWEST_VALUES} ${what} for each model. The candidate has ${own.count}, and the incumbent ${other.count}.`;
}

function inPoints({ low, high }: Interval, margin: number): string {
  const points = (share: number): string => `${share > 0 ? '+' : ''}${Number((100 * share).toFixed(1))}`;
  return ` The difference is ${points(low)} to ${points(high)} points, where ${points(margin)} is allowed.`;
}

function rounded(value: number): number {
  return Number(value.toPrecision(3));
}
