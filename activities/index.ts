import { endBattleRun, fightBattles } from './arena/battles.js';
import { reviewModels } from './arena/review.js';
import { awaitSlot, grantClaims } from './capacity/claims.js';
import { removeConvertJob, reportToHolders, runConvertJob } from './checkpoint/convert-job.js';
import { convert } from './checkpoint/convert.js';
import { inspect } from './checkpoint/inspect.js';
import { verify } from './checkpoint/verify.js';
import { latencyRound } from './latency/round.js';
import { endMeasurement, measureAgain } from './measurement/lifecycle.js';
import { profileLevel } from './profile/level.js';
import { deployProfiler, placeProfile, removeStaleProfiler, templateProfiler } from './profile/profiler.js';
import { planReconciliation } from './reconciler/plan.js';
import { reconcile } from './reconciler/run.js';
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

const { records, services, engines } = DEADLINES;

/** Every activity, with its deadline and its policy for faults. The keys are in workflow histories, and never change. */
const ACTIVITIES = {
  // The pipeline's stages.
  inspect: activity(withVerdict(inspect), stage('inspect', services)),
  convert: activity(withVerdict(convert), stage('convert', services)),
  template: activity(template, stage('template', records)),
  awaitSlot: activity(withVerdict(awaitSlot), stage('deploy', services)),
  deploy: activity(withVerdict(deploy), stage('deploy', engines)),
  verify: activity(withVerdict(verify), stage('verify', engines)),
  latencyRound: activity(withVerdict(latencyRound), stage('latency_check', engines)),

  // A submission's life.
  transition: activity(transition, { deadline: records, ...neverFail }),
  standing: activity(standing, { deadline: records, ...neverFail }),
  cleanUp: activity(cleanUp, { ...stage('clean-up', services), ...neverFail }),
  repair: activity(withVerdict(repair), { deadline: engines, ...neverFail, report: reportFault }),
  scale: activity(scale, stage('engine', services)),
  markUnused: activity(markUnused, { deadline: records, ...retryForever }),
  answerSignal: activity(answerSignal, { deadline: records, ...retryForever }),
  // Someone is waiting for the answer.
  planSubmission: activity(withVerdict(planSubmission), {
    deadline: services,
    retrySeconds: (most) => Math.min(most, 5),
  }),

  // Conversion.
  runConvertJob: activity(runConvertJob, { deadline: engines, report: reportToHolders }),
  removeConvertJob: activity(removeConvertJob, { deadline: services, ...neverFail }),

  // Profile and safety.
  measureAgain: activity(measureAgain, { deadline: records, ...retryForever }),
  endMeasurement: activity(endMeasurement, { ...stage('clean-up', services), ...neverFail }),
  removeStaleProfiler: activity(removeStaleProfiler, stage('profile', services)),
  placeProfile: activity(placeProfile, stage('profile', services)),
  templateProfiler: activity(templateProfiler, stage('profile', records)),
  deployProfiler: activity(withVerdict(deployProfiler), stage('profile', engines)),
  profileLevel: activity(withVerdict(profileLevel), stage('profile', engines)),
  planScoring: activity(withVerdict(planScoring), stage('safety', services)),
  scoreReplies: activity(withVerdict(scoreReplies), stage('safety', engines)),

  // The arena. After a fault, the next review is soon enough.
  reviewModels: activity(reviewModels, { deadline: services, ...noRetry }),
  fightBattles: activity(withVerdict(fightBattles), { deadline: services }),
  endBattleRun: activity(endBattleRun, { deadline: records, ...neverFail }),

  // Work for all submissions.
  grantClaims: activity(grantClaims, { deadline: services, ...retryForever }),
  reconcile: activity(reconcile, { deadline: services, ...retryForever }),
  planReconciliation: activity(planReconciliation, { deadline: services, ...noRetry }),
  deliverWebhook: activity(deliverWebhook, { deadline: services }),
};

type Bound<Each> = Each extends (services: Services, input: infer Input) => infer Result
  ? (input: Input) => Result
  : never;
export type Activities = { [Name in keyof typeof ACTIVITIES]: Bound<(typeof ACTIVITIES)[Name]> };

export function createActivities(given: Services): Activities {
  const bound = Object.entries(ACTIVITIES).map(([name, run]) => [name, (input: never) => run(given, input)]);
  return Object.fromEntries(bound) as Activities;
}
