import { reviewModels } from './arena/review.js';
import { endBattleRun, fightBattles } from './arena/battles.js';
import { awaitSlot, grantClaims } from './capacity/claims.js';
import { cleanUp } from './submission/clean-up.js';
import { removeConvertJob, runConvertJob, tellHolders, type ConvertJob } from './checkpoint/convert-job.js';
import { convert } from './checkpoint/convert.js';
import { deploy } from './submission/deploy.js';
import { planSubmission } from './submission/dry-run.js';
import { activity, judging, type FaultPolicy, type Work } from './support/faults.js';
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
  inspect: judging(inspect),
  convert: judging(convert),
  template,
  deploy: judging(deploy),
  verify: judging(verify),
  planSubmission: judging(planSubmission),
  latencyRound: judging(latencyRound),
  repair: judging(repair),
  scale,
  awaitSlot: judging(awaitSlot),
  grantClaims,
  markUnused,
  measureAgain,
  endMeasurement,
  removeStaleProfiler,
  placeProfile,
  templateProfiler,
  deployProfiler: judging(deployProfiler),
  profileLevel: judging(profileLevel),
  planScoring: judging(planScoring),
  scoreReplies: judging(scoreReplies),
  runConvertJob,
  removeConvertJob,
  cleanUp,
  transition,
  answerSignal,
  standing,
  reconcile,
  planReconciliation,
  reviewModels,
  fightBattles: judging(fightBattles),
  endBattleRun,
  deliverWebhook,
};

type AsActivity<Each> = Each extends Work<infer Input, infer Result> ? (input: Input) => Promise<Result> : never;
export type Activities = { [Name in keyof typeof WORK]: AsActivity<(typeof WORK)[Name]> };

/** Each activity with its policy for faults: a stage waits out an outage to a deadline, and a duty for ever. */
export function createActivities(services: Services): Activities {
  const patience = services.settings.outage_timeout;
  const inLog = (source: string, seconds = patience): FaultPolicy<{ submission_id: string }> => ({
    patience: seconds,
    report: ({ records }, at, { key, message }) =>
      records.events.append(at.submission_id, [warning(source, key, message)]),
  });
  const inHoldersLogs: FaultPolicy<ConvertJob> = {
    patience,
    report: async (_, { artifact }, { key, message }) => {
      await tellHolders(services, artifact, [warning('convert', key, message)]);
    },
  };
  const duty = { patience: Infinity };

  return {
    inspect: activity(services, WORK.inspect, inLog('inspect')),
    convert: activity(services, WORK.convert, inLog('convert')),
    template: activity(services, WORK.template, inLog('template')),
    deploy: activity(services, WORK.deploy, inLog('deploy')),
    verify: activity(services, WORK.verify, inLog('verify')),
    // Someone is waiting for the answer.
    planSubmission: activity(services, WORK.planSubmission, { patience: Math.min(patience, 5) }),
    latencyRound: activity(services, WORK.latencyRound, inLog('latency_check')),
    // A model that cannot be seen has not been shown to be broken.
    repair: activity(services, WORK.repair, { patience: Infinity, report: reportFault }),
    scale: activity(services, WORK.scale, inLog('engine')),
    awaitSlot: activity(services, WORK.awaitSlot, inLog('deploy')),
    grantClaims: activity(services, WORK.grantClaims, duty),
    markUnused: activity(services, WORK.markUnused, duty),
    measureAgain: activity(services, WORK.measureAgain, duty),
    endMeasurement: activity(services, WORK.endMeasurement, inLog('clean-up', Infinity)),
    removeStaleProfiler: activity(services, WORK.removeStaleProfiler, inLog('profile')),
    placeProfile: activity(services, WORK.placeProfile, inLog('profile')),
    templateProfiler: activity(services, WORK.templateProfiler, inLog('profile')),
    deployProfiler: activity(services, WORK.deployProfiler, inLog('profile')),
    profileLevel: activity(services, WORK.profileLevel, inLog('profile')),
    planScoring: activity(services, WORK.planScoring, inLog('safety')),
    scoreReplies: activity(services, WORK.scoreReplies, inLog('safety')),
    runConvertJob: activity(services, WORK.runConvertJob, inHoldersLogs),
    removeConvertJob: activity(services, WORK.removeConvertJob, duty),
    cleanUp: activity(services, WORK.cleanUp, inLog('clean-up', Infinity)),
    transition: activity(services, WORK.transition, duty),
    answerSignal: activity(services, WORK.answerSignal, duty),
    standing: activity(services, WORK.standing, duty),
    reconcile: activity(services, WORK.reconcile, duty),
    planReconciliation: activity(services, WORK.planReconciliation, { patience: 0 }),
    // The next review is soon enough.
    reviewModels: activity(services, WORK.reviewModels, { patience: 0 }),
    fightBattles: activity(services, WORK.fightBattles, { patience }),
    endBattleRun: activity(services, WORK.endBattleRun, duty),
    deliverWebhook: activity(services, WORK.deliverWebhook, { patience }),
  };
}
