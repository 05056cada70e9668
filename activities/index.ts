import { reviewModels } from './arena/review.js';
import { endBattleRun, fightBattles } from './arena/battles.js';
import { awaitSlot, grantClaims } from './capacity/claims.js';
import { cleanUp } from './submission/clean-up.js';
import { removeConvertJob, runConvertJob, tellHolders, type ConvertJob } from './checkpoint/convert-job.js';
import { convert } from './checkpoint/convert.js';
import { deploy } from './submission/deploy.js';
import { planSubmission } from './submission/dry-run.js';
import { activity, withVerdict, type FaultPolicy, type Work } from './support/faults.js';
import { inspect } from './checkpoint/inspect.js';
import { latencyRound } from './latency/round.js';
import { warning } from './support/log-lines.js';
import { endMeasurement, measureAgain } from './measurement/lifecycle.js';
import { profileLevel } from './profile/level.js';
import { deployProfiler, placeProfile, removeStaleProfiler, templateProfiler } from './profile/profiler.js';
import { planReconciliation } from './reconciler/plan.js';
import { reconcile } from './reconciler/run.js';
import { repair, reportFault } from './submission/repair.js';
import { scale } from './submission/scale.js';
import { planScoring, scoreReplies } from './safety/scoring.js';
import type { Services } from './support/services.js';
import { answerSignal, markUnused, standing, transition } from './submission/status.js';
import { template } from './submission/template.js';
import { verify } from './checkpoint/verify.js';
import { deliverWebhook } from './webhook/deliveries.js';

/** The keys are the activities' types in workflow histories, so they never change. */
const WORK = {
  inspect: withVerdict(inspect),
  convert: withVerdict(convert),
  template,
  deploy: withVerdict(deploy),
  verify: withVerdict(verify),
  planSubmission: withVerdict(planSubmission),
  latencyRound: withVerdict(latencyRound),
  repair: withVerdict(repair),
  scale,
  awaitSlot: withVerdict(awaitSlot),
  grantClaims,
  markUnused,
  measureAgain,
  endMeasurement,
  removeStaleProfiler,
  placeProfile,
  templateProfiler,
  deployProfiler: withVerdict(deployProfiler),
  profileLevel: withVerdict(profileLevel),
  planScoring: withVerdict(planScoring),
  scoreReplies: withVerdict(scoreReplies),
  runConvertJob,
  removeConvertJob,
  cleanUp,
  transition,
  answerSignal,
  standing,
  reconcile,
  planReconciliation,
  reviewModels,
  fightBattles: withVerdict(fightBattles),
  endBattleRun,
  deliverWebhook,
};

type AsActivity<Each> = Each extends Work<infer Input, infer Result> ? (input: Input) => Promise<Result> : never;
export type Activities = { [Name in keyof typeof WORK]: AsActivity<(typeof WORK)[Name]> };

/** Each activity with its policy for faults: a stage waits out an outage to a deadline, and a duty for ever. */
export function createActivities(services: Services): Activities {
  const retrySeconds = services.settings.outage_timeout;
  const inLog = (source: string, seconds = retrySeconds): FaultPolicy<{ submission_id: string }> => ({
    retrySeconds: seconds,
    report: ({ records }, at, { key, message }) =>
      records.events.append(at.submission_id, [warning(source, key, message)]),
  });
  const inHoldersLogs: FaultPolicy<ConvertJob> = {
    retrySeconds,
    report: async (_, { artifact }, { key, message }) => {
      await tellHolders(services, artifact, [warning('convert', key, message)]);
    },
  };
  const retryForever = { retrySeconds: Infinity };

  return {
    inspect: activity(services, WORK.inspect, inLog('inspect')),
    convert: activity(services, WORK.convert, inLog('convert')),
    template: activity(services, WORK.template, inLog('template')),
    deploy: activity(services, WORK.deploy, inLog('deploy')),
    verify: activity(services, WORK.verify, inLog('verify')),
    // Someone is waiting for the answer.
    planSubmission: activity(services, WORK.planSubmission, { retrySeconds: Math.min(retrySeconds, 5) }),
    latencyRound: activity(services, WORK.latencyRound, inLog('latency_check')),
    // A model that cannot be seen has not been shown to be broken.
    repair: activity(services, WORK.repair, { retrySeconds: Infinity, report: reportFault }),
    scale: activity(services, WORK.scale, inLog('engine')),
    awaitSlot: activity(services, WORK.awaitSlot, inLog('deploy')),
    grantClaims: activity(services, WORK.grantClaims, retryForever),
    markUnused: activity(services, WORK.markUnused, retryForever),
    measureAgain: activity(services, WORK.measureAgain, retryForever),
    endMeasurement: activity(services, WORK.endMeasurement, inLog('clean-up', Infinity)),
    removeStaleProfiler: activity(services, WORK.removeStaleProfiler, inLog('profile')),
    placeProfile: activity(services, WORK.placeProfile, inLog('profile')),
    templateProfiler: activity(services, WORK.templateProfiler, inLog('profile')),
    deployProfiler: activity(services, WORK.deployProfiler, inLog('profile')),
    profileLevel: activity(services, WORK.profileLevel, inLog('profile')),
    planScoring: activity(services, WORK.planScoring, inLog('safety')),
    scoreReplies: activity(services, WORK.scoreReplies, inLog('safety')),
    runConvertJob: activity(services, WORK.runConvertJob, inHoldersLogs),
    removeConvertJob: activity(services, WORK.removeConvertJob, retryForever),
    cleanUp: activity(services, WORK.cleanUp, inLog('clean-up', Infinity)),
    transition: activity(services, WORK.transition, retryForever),
    answerSignal: activity(services, WORK.answerSignal, retryForever),
    standing: activity(services, WORK.standing, retryForever),
    reconcile: activity(services, WORK.reconcile, retryForever),
    planReconciliation: activity(services, WORK.planReconciliation, { retrySeconds: 0 }),
    // The next review is soon enough.
    reviewModels: activity(services, WORK.reviewModels, { retrySeconds: 0 }),
    fightBattles: activity(services, WORK.fightBattles, { retrySeconds }),
    endBattleRun: activity(services, WORK.endBattleRun, retryForever),
    deliverWebhook: activity(services, WORK.deliverWebhook, { retrySeconds }),
  };
}
