import type { Phase } from '../domain/run.js';
import { cleanUp } from './clean-up.js';
import { removeConvertJob, runConvertJob, tellHolders, type ConvertJob } from './convert-job.js';
import { convert } from './convert.js';
import { deploy } from './deploy.js';
import { planSubmission } from './dry-run.js';
import { activity, judging, type FaultPolicy, type Work } from './faults.js';
import { inspect } from './inspect.js';
import { latencyRound } from './latency.js';
import { warning } from './lines.js';
import { reconcile } from './reconcile.js';
import { repair } from './repair.js';
import type { Services } from './services.js';
import { answerSignal, transition } from './status.js';
import { template } from './template.js';
import { verify } from './verify.js';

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
  runConvertJob,
  removeConvertJob,
  cleanUp,
  transition,
  answerSignal,
  reconcile,
};

type AsActivity<Each> = Each extends Work<infer Input, infer Result> ? (input: Input) => Promise<Result> : never;
export type Activities = { [Name in keyof typeof WORK]: AsActivity<(typeof WORK)[Name]> };

/** Each activity with its policy for faults: a stage waits out an outage to a deadline, and a duty for ever. */
export function createActivities(services: Services): Activities {
  const patience = services.settings.outage_timeout;
  const inLog = (source: string, seconds = patience): FaultPolicy<Phase> => ({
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
    repair: activity(services, WORK.repair, inLog('engine')),
    runConvertJob: activity(services, WORK.runConvertJob, inHoldersLogs),
    removeConvertJob: activity(services, WORK.removeConvertJob, duty),
    cleanUp: activity(services, WORK.cleanUp, inLog('clean-up', Infinity)),
    transition: activity(services, WORK.transition, duty),
    answerSignal: activity(services, WORK.answerSignal, duty),
    reconcile: activity(services, WORK.reconcile, duty),
  };
}
