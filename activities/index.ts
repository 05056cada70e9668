import { endBattleRun, fightBattles } from './arena/battles.js';
import { reviewModels } from './arena/review.js';
import { awaitSlot, grantClaims } from './capacity/claims.js';
import { removeConvertJob, reportToHolders, runConvertJob } from './checkpoint/convert-job.js';
import { convert } from './checkpoint/convert.js';
import { inspect } from './checkpoint/inspect.js';
import { verify } from './checkpoint/verify.js';
import { endComparison, measureWinner } from './evaluation/comparison-end.js';
import { compareModels } from './evaluation/comparison.js';
import { evaluateModel } from './evaluation/evaluate.js';
import { lookForCheckpoints } from './following/look.js';
import { latencyRound } from './latency/round.js';
import { endMeasurement, measureAgain } from './measurement/lifecycle.js';
import { profileLevel } from './profile/level.js';
import { deployProfiler, placeProfile, removeStaleProfiler, templateProfiler } from './profile/profiler.js';
import { planReconciliation } from './reconciler/plan.js';
import { reconcile } from './reconciler/run.js';
import { passGates } from './rollout/gates.js';
import { holdStep, steerRollout } from './rollout/steps.js';
import { fallAsleep } from './sleep/fall-asleep.js';
import { wake } from './sleep/wake.js';
import { planScoring, scoreReplies } from './safety/scoring.js';
import { cleanUp } from './submission/clean-up.js';
import { deploy } from './submission/deploy.js';
import { planSubmission } from './submission/dry-run.js';
import { repair, reportFault } from './submission/repair.js';
import { scale } from './submission/scale.js';
import { answerSignal, markUnused, standing, transition } from './submission/status.js';
import { template } from './submission/template.js';
import { activity, withVerdict } from './support/faults.js';
import { DEADLINES, neverFail, noRetry, retryForever, stage } from './support/policies.js';
import type { Services } from './support/services.js';
import { deliverWebhook } from './webhook/deliveries.js';

/** Every activity, with its deadline and its policy for faults. The keys are in workflow histories, and never change. */
const ACTIVITIES = {
  // The pipeline's stages.
  inspect: activity(withVerdict(inspect), stage('inspect', DEADLINES.services)),
  convert: activity(withVerdict(convert), stage('convert', DEADLINES.services)),
  template: activity(template, stage('template', DEADLINES.records)),
  awaitSlot: activity(withVerdict(awaitSlot), stage('deploy', DEADLINES.services)),
  deploy: activity(withVerdict(deploy), stage('deploy', DEADLINES.engines)),
  verify: activity(withVerdict(verify), stage('verify', DEADLINES.engines)),
  latencyRound: activity(withVerdict(latencyRound), stage('latency_check', DEADLINES.engines)),

  // A submission's life.
  transition: activity(transition, { deadline: DEADLINES.records, ...neverFail }),
  standing: activity(standing, { deadline: DEADLINES.records, ...neverFail }),
  cleanUp: activity(cleanUp, { ...stage('clean-up', DEADLINES.services), ...neverFail }),
  repair: activity(withVerdict(repair), { deadline: DEADLINES.engines, ...neverFail, report: reportFault }),
  fallAsleep: activity(fallAsleep, { ...stage('engine', DEADLINES.services), ...neverFail }),
  wake: activity(withVerdict(wake), { deadline: DEADLINES.engines, ...neverFail, report: reportFault }),
  scale: activity(scale, stage('engine', DEADLINES.services)),
  markUnused: activity(markUnused, { deadline: DEADLINES.records, ...retryForever }),
  answerSignal: activity(answerSignal, { deadline: DEADLINES.records, ...retryForever }),
  // Someone is waiting for the answer.
  planSubmission: activity(withVerdict(planSubmission), {
    deadline: DEADLINES.services,
    retrySeconds: (most) => Math.min(most, 5),
  }),

  // Conversion.
  runConvertJob: activity(runConvertJob, { deadline: DEADLINES.engines, report: reportToHolders }),
  removeConvertJob: activity(removeConvertJob, { deadline: DEADLINES.services, ...neverFail }),

  // Profile and safety.
  measureAgain: activity(measureAgain, { deadline: DEADLINES.records, ...retryForever }),
  endMeasurement: activity(endMeasurement, { ...stage('clean-up', DEADLINES.services), ...neverFail }),
  removeStaleProfiler: activity(removeStaleProfiler, stage('profile', DEADLINES.services)),
  placeProfile: activity(placeProfile, stage('profile', DEADLINES.services)),
  templateProfiler: activity(templateProfiler, stage('profile', DEADLINES.records)),
  deployProfiler: activity(withVerdict(deployProfiler), stage('profile', DEADLINES.engines)),
  profileLevel: activity(withVerdict(profileLevel), stage('profile', DEADLINES.engines)),
  planScoring: activity(withVerdict(planScoring), stage('safety', DEADLINES.services)),
  scoreReplies: activity(withVerdict(scoreReplies), stage('safety', DEADLINES.engines)),

  // Evaluations and comparisons.
  evaluateModel: activity(withVerdict(evaluateModel), stage('evaluation', DEADLINES.engines)),
  compareModels: activity(withVerdict(compareModels), { deadline: DEADLINES.engines }),
  endComparison: activity(endComparison, { deadline: DEADLINES.services, ...neverFail }),
  measureWinner: activity(measureWinner, { deadline: DEADLINES.services, ...retryForever }),

  // Rollouts. After a programming error, the workflow gives the traffic back.
  passGates: activity(passGates, { deadline: DEADLINES.services, ...retryForever }),
  holdStep: activity(holdStep, { deadline: DEADLINES.records, ...retryForever }),
  steerRollout: activity(steerRollout, { deadline: DEADLINES.records, ...neverFail }),

  // The arena. After a fault, the next review is soon enough.
  reviewModels: activity(reviewModels, { deadline: DEADLINES.services, ...noRetry }),
  fightBattles: activity(withVerdict(fightBattles), { deadline: DEADLINES.services }),
  endBattleRun: activity(endBattleRun, { deadline: DEADLINES.records, ...neverFail }),

  // A followed source. A run that failed would be replaced twice a minute.
  lookForCheckpoints: activity(lookForCheckpoints, { deadline: DEADLINES.services, ...neverFail }),

  // Work for all submissions.
  grantClaims: activity(grantClaims, { deadline: DEADLINES.services, ...neverFail }),
  reconcile: activity(reconcile, { deadline: DEADLINES.services, ...retryForever }),
  planReconciliation: activity(planReconciliation, { deadline: DEADLINES.services, ...noRetry }),
  deliverWebhook: activity(deliverWebhook, { deadline: DEADLINES.services }),
};

type Bound<Each> = Each extends (services: Services, input: infer Input) => infer Result
  ? (input: Input) => Result
  : never;
export type Activities = { [Name in keyof typeof ACTIVITIES]: Bound<(typeof ACTIVITIES)[Name]> };

export function createActivities(services: Services): Activities {
  const bound = Object.entries(ACTIVITIES).map(([name, run]) => [name, (input: never) => run(services, input)]);
  return Object.fromEntries(bound) as Activities;
}
