// A step passes once the candidate is shown to be within each margin. It is rolled back once the candidate is shown to
// be worse by half of one. The two overlap, so that enough traffic always settles it.
import type { Sums } from '../statistics/means.js';
import { differenceBounds, shareBounds } from '../statistics/sequential-test.js';
import type { Interval } from '../statistics/share.js';
import type { Finding } from './api.js';
import type { RolloutPlan } from './settings.js';
import type { Tally } from './stored.js';

export interface Arm {
  requests: Tally;
  /** Of the whole rollout, since it comes late and does not depend on the load. */
  feedback: Sums;
}

export interface Trial {
  plan: RolloutPlan;
  /** From 1. */
  step: number;
  candidate: Arm;
  incumbent: Arm;
  /** Whether this application sends feedback at all. */
  getsFeedback: boolean;
}

const ERROR_RATE = 0.05;
const METRICS = 3;
const FEWEST_VALUES = 20;

/** Where the candidate's loss lies, at the chance `tail` for each end. Null while there is too little to say. */
type Loss = (tail: number) => Interval | null;

export function findingsOf(trial: Trial): Finding[] {
  return [errorsIn(trial), latencyIn(trial), feedbackIn(trial)];
}

export function verdictOn(findings: Finding[]): 'passed' | 'worse' | 'undecided' {
  if (findings.some(({ verdict }) => verdict === 'worse')) return 'worse';
  return findings.some(({ verdict }) => verdict === 'undecided') ? 'undecided' : 'passed';
}

function judge({ plan }: Trial, loss: Loss, margin: number, allowed: number): [Finding['verdict'], Interval | null] {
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

function errorsIn(trial: Trial): Finding {
  const [candidate, incumbent] = [trial.candidate, trial.incumbent].map(({ requests: { failed, answered } }) => {
    const count = failed + answered;
    return { value: count > 0 ? failed / count : null, count, failed };
  }) as [Finding['candidate'] & { failed: number }, Finding['candidate'] & { failed: number }];
  const loss: Loss = (tail) => {
    if (candidate.count === 0 || incumbent.count === 0) return null;
    const own = shareBounds(candidate.failed, candidate.count, tail / 2);
    const other = shareBounds(incumbent.failed, incumbent.count, tail / 2);
    return { low: own.low - other.high, high: own.high - other.low };
  };
  const margin = widened(trial.plan.error_margin, trial);
  const [verdict, interval] = judge(trial, loss, trial.plan.error_margin, margin);
  const counts = `The candidate failed ${candidate.failed} of ${candidate.count} requests, and the incumbent ${incumbent.failed} of ${incumbent.count}.`;
  const bounds =
    interval &&
    ` The difference is ${points(interval.low)} to ${points(interval.high)} points, where ${points(margin)} is allowed.`;
  const sideOf = ({ value, count }: Finding['candidate']): Finding['candidate'] => ({ value, count });
  const sides = { candidate: sideOf(candidate), incumbent: sideOf(incumbent) };
  return { metric: 'errors', verdict, ...sides, interval, margin, note: counts + (bounds ?? '') };
}

/** By geometric means, which a few very long requests do not sway. */
function latencyIn(trial: Trial): Finding {
  const sumsOf = ({ requests: { answered, sum, squares } }: Arm): Sums => ({ count: answered, sum, squares });
  const [own, other] = [sumsOf(trial.candidate), sumsOf(trial.incumbent)];
  const margin = trial.plan.latency_margin;
  const limit = Math.log(margin);
  const loss: Loss = (tail) => (areEnough(own, other) ? differenceBounds(own, other, limit, tail) : null);
  const [verdict, logs] = judge(trial, loss, limit, limit);
  const interval = logs && { low: Math.exp(logs.low), high: Math.exp(logs.high) };
  const [candidate, incumbent] = [sideOfMean(own, Math.exp), sideOfMean(other, Math.exp)];
  const note = interval
    ? `The candidate typically took ${rounded(candidate.value!)} s, and the incumbent ${rounded(incumbent.value!)} s. ` +
      `That is ${rounded(interval.low)} to ${rounded(interval.high)} times as long, where ${margin} is allowed.`
    : tooFew('answers', own, other);
  return { metric: 'latency', verdict, candidate, incumbent, interval, margin, note };
}

function feedbackIn(trial: Trial): Finding {
  const { plan, getsFeedback } = trial;
  const [own, other] = [trial.candidate.feedback, trial.incumbent.feedback];
  const [candidate, incumbent] = [sideOfMean(own), sideOfMean(other)];
  const allowed = widened(plan.feedback_margin, trial);
  const known = { metric: 'feedback', candidate, incumbent, margin: -allowed } as const;
  if (plan.feedback === 'ignored' || (plan.feedback === 'auto' && !getsFeedback)) {
    const why = plan.feedback === 'auto' ? 'too little is sent for these models' : 'rollout.feedback is ignored';
    return { ...known, verdict: 'not_measured', interval: null, note: `Feedback is not counted: ${why}.` };
  }
  // One made-up thumb each way keeps a few that all agree from passing for certainty.
  const padded = ({ count, sum, squares }: Sums): Sums => ({ count: count + 2, sum: sum + 1, squares: squares + 1 });
  const loss: Loss = (tail) =>
    areEnough(own, other) ? differenceBounds(padded(other), padded(own), 2 * plan.feedback_margin, tail) : null;
  const [verdict, lost] = judge(trial, loss, plan.feedback_margin, allowed);
  const interval = lost && { low: Math.max(-1, -lost.high), high: Math.min(1, -lost.low) };
  const note = interval
    ? `The candidate's feedback is ${percent(candidate.value!)} of ${own.count}, and the incumbent's ${percent(incumbent.value!)} of ${other.count}. ` +
      `The difference is ${points(interval.low)} to ${points(interval.high)} points, where ${points(-allowed)} is allowed.`
    : tooFew('pieces of feedback', own, other);
  return { ...known, verdict, interval, note };
}

function areEnough(...sides: Sums[]): boolean {
  return sides.every(({ count }) => count >= FEWEST_VALUES);
}

function sideOfMean({ count, sum }: Sums, shown = (mean: number): number => mean): Finding['candidate'] {
  return { value: count > 0 ? shown(sum / count) : null, count };
}

function tooFew(what: string, own: Sums, other: Sums): string {
  return `It takes ${FEWEST_VALUES} ${what} for each model. The candidate has ${own.count}, and the incumbent ${other.count}.`;
}

const rounded = (value: number): number => Number(value.toPrecision(3));
const percent = (share: number): string => `${Number((100 * share).toFixed(1))}%`;
const points = (share: number): string => `${share > 0 ? '+' : ''}${Number((100 * share).toFixed(1))}`;
