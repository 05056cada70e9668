import { findingsOf, verdictOn } from '../../domain/rollout/evidence.js';
import { rolloutSettings } from '../../domain/rollout/settings.js';
import { emptyTally, sumOfTallies } from '../../domain/rollout/stored.js';

export interface Behaviour {
  fails: number;
  /** Times the usual latency. */
  slowness: number;
  /** The chance of a thumb up. */
  liked?: number;
}

/** Of the logarithm of a request's seconds: a tenth of all take over three times the median. */
const SPREAD = 0.9;
const FEEDBACK_SHARE = 0.1;

/** One rollout under the default settings, judged after each 50 requests, and less often once it has had thousands. */
export function simulate(
  behaviours: { incumbent: Behaviour; candidate: Behaviour },
  random: () => number,
  most = 400_000,
) {
  const plan = rolloutSettings.parse({});
  const normal = () => Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
  const arm = () => ({ requests: emptyTally(), feedback: { count: 0, sum: 0, squares: 0 } });
  const arms = { incumbent: arm(), candidate: arm() };
  let earlier = emptyTally();
  let requests = 0;

  for (const [at, weight] of plan.steps.entries()) {
    earlier = sumOfTallies(earlier, arms.incumbent.requests);
    arms.incumbent.requests = weight === 100 ? earlier : emptyTally();
    arms.candidate.requests = emptyTally();
    for (let verdict = 'undecided'; verdict !== 'passed';) {
      for (const end = requests + Math.max(50, requests / 50); requests < end; requests++) {
        const side = 100 * random() < weight ? 'candidate' : 'incumbent';
        const { fails, slowness, liked } = behaviours[side];
        const { requests: tally, feedback } = arms[side];
        if (random() < fails) {
          tally.failed++;
          continue;
        }
        const log = Math.log(slowness) + SPREAD * normal();
        Object.assign(tally, sumOfTallies(tally, { failed: 0, answered: 1, sum: log, squares: log ** 2 }));
        if (liked === undefined || random() > FEEDBACK_SHARE) continue;
        const thumb = Number(random() < liked);
        Object.assign(feedback, {
          count: feedback.count + 1,
          sum: feedback.sum + thumb,
          squares: feedback.squares + thumb,
        });
      }
      verdict = verdictOn(
        findingsOf({ plan, step: at + 1, ...arms, getsFeedback: behaviours.incumbent.liked !== undefined }),
      );
      if (verdict === 'worse' || requests > most) return { isPromoted: false, weight, requests };
    }
  }
  return { isPromoted: true, weight: 100, requests };
}
