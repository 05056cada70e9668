import { Outage, Refusal } from '../../domain/support/errors.js';
import type { NewEvent } from '../../domain/submission/events.js';
import type { LoadSpec } from '../../domain/profile/load-job.js';
import { profileLevel as levelSchema, type ProfileLevel } from '../../domain/profile/record.js';
import { profileLengths, type StoredProfile } from '../../domain/measurement/stored.js';
import { saved, type Submission } from '../../domain/submission/stored.js';
import { nextLevel, samplesFor, sweepProgress, throughputWithin } from '../../domain/profile/sweep.js';
import { measurementName } from '../../domain/support/temporal-names.js';
import { sharesMachine } from '../../domain/workload/runtimes.js';
import type { Attempt } from '../support/attempt.js';
import { claimForMeasurement, measurementHold, sharesProcessor } from '../capacity/claims.js';
import { removeHeld } from '../submission/clean-up.js';
import { giveWay, hasWaitedEnough, isChatting, lastChat } from '../capacity/give-way.js';
import { followJob } from '../workload/job.js';
import { info, warning } from '../support/log-lines.js';
import { submissionOf } from '../measurement/lifecycle.js';
import { engineToProfile, type Profiling } from './profiler.js';
import { rewardModelOf, type Reward } from '../inference/reward.js';
import { hasRestarted, type Running } from '../workload/service.js';
import type { Services } from '../support/services.js';

export interface Level extends Profiling {
  /** How many levels come before it. */
  index: number;
}

/** Fewer deaths than would end the deployment, which a profile must never do. */
const SERVING_COPY_STOPS = 3;

/** Measures one level and saves it. A retry finds a saved level, and does not measure it again. */
export async function profileLevel(services: Services, at: Level, attempt: Attempt): Promise<{ summary?: string }> {
  const { measurements, holds } = services.records;
  const submission = await submissionOf(services, at);

  for (;;) {
    const before = await measurements.current(at);
    const { isolated } = before.findings;
    const isOver = nextLevel(before.settings, before.findings.levels) === undefined;
    if (isOver || before.findings.levels.length > at.index) {
      await removeJobs(services, at);
      await holds.release(measurementHold(at, 'processor'));
      return isOver ? { summary: summaryOf(before) } : {};
    }

    await awaitQuiet(services, at, attempt);
    if (!isolated || sharesProcessor(services)) await claimForMeasurement(services, at, submission, 'alone', attempt);
    const engine = await engineToProfile(services, at, attempt);
    const reward = await rewardModelOf(services, submission, attempt);
    const profile = await measurements.current(at);
    const { levels } = profile.findings;
    const concurrency = nextLevel(profile.settings, levels);
    const last_chat = lastChat(services);
    if (concurrency === undefined || isChatting(services, last_chat)) continue;

    const level = await runLoad(services, at, { submission, profile, engine, reward, concurrency, last_chat }, attempt);
    if (lastChat(services) !== last_chat) {
      const message = `Concurrency ${concurrency} is void, because someone chatted. It will be measured again.`;
      await measurements.log(at, info('profile', `void:chat:${last_chat}`, message));
      continue;
    }
    const isVoid = async (running: Running): Promise<boolean> =>
      !level || hasRestarted(services, running, level.failures > 0, attempt);
    if (!level || (await isVoid(engine)) || (reward && (await isVoid(reward.engine)))) {
      if (!isolated && ++attempt.details.voids >= SERVING_COPY_STOPS) {
        throw new Refusal(
          `The engine stopped ${SERVING_COPY_STOPS} times at concurrency ${concurrency}. Lower profile.max_concurrency.`,
        );
      }
      const message = `Concurrency ${concurrency} is void, because the engine stopped. Measuring it again.`;
      await measurements.log(at, warning('profile', `void:${at.index}:${engine.incarnation}`, message));
      continue;
    }
    await measurements.edit(at, async ({ measurement: { findings }, emit }) => {
      if (findings.levels.length !== levels.length) return;
      Object.assign(findings, { levels: [...findings.levels, level], progress: undefined });
      await emit([
        (level.failures > 0 ? warning : info)(
          'profile',
          `level:${levels.length}:${engine.incarnation}`,
          describe(level),
        ),
      ]);
    });
  }
}

/** A level that shares the machine with a chat is worth nothing, so a profile that finds no pause ends without one. */
async function awaitQuiet(services: Services, at: Level, attempt: Attempt): Promise<void> {
  if (isChatting(services)) await removeJobs(services, at);
  await giveWay(services, at, attempt);
  if (!hasWaitedEnough(services, attempt)) return;
  throw new Refusal(
    `It gave way to chats for ${services.settings.give_way.limit} s (give_way.limit), and no pause was long enough ` +
      'to measure in. When the machine is quiet, `slipway profile` goes on from here.',
  );
}

interface Load {
  submission: Submission;
  profile: StoredProfile;
  engine: Running;
  reward: Reward | undefined;
  concurrency: number;
  last_chat: number;
}

/** Starts the level's job or re-attaches to it. Undefined if the engine stopped under it, or someone chatted. */
async function runLoad(services: Services, at: Level, load: Load, attempt: Attempt): Promise<ProfileLevel | undefined> {
  const { submission, profile, engine, reward, concurrency, last_chat } = load;
  const { measurements } = services.records;
  const { settings, findings } = profile;
  const { artifact, model, formatter, generation_params, slots } = saved(submission, 'inspected');
  // With these in its lease, a job that saw another engine, or ran beside a chat, is never re-attached to.
  const engines = reward ? [engine, reward.engine] : [engine];
  const lease = [at.lease, at.index, concurrency, last_chat, ...engines.map(({ incarnation }) => incarnation)].join(
    '-',
  );
  const ref = { name: `${submission.service_name}-load`, lease };
  await removeJobs(services, at, ref.lease);
  await measurements.hold(at, { kind: 'job', ...ref });

  const spec: LoadSpec = {
    urls: await urlsOf(services, engines),
    home: services.settings.home,
    store: services.settings.store,
    served: {
      engine: submission.engine,
      artifact,
      model: { ...model, chat_template: null, special_tokens: [] },
      formatter,
      generation_params,
      slots,
      service: engine.ref,
      reward: reward?.served,
    },
    concurrency,
    samples: samplesFor(settings, concurrency),
    ...profileLengths(settings, generation_params),
    request_timeout: settings.request_timeout,
    hourly_price: settings.hourly_price,
  };
  const began = attempt.seconds();
  let level: ProfileLevel | undefined;
  const tell = async (events: NewEvent[]): Promise<boolean> => {
    const last = events.findLast((event) => event.type === 'progress');
    const current = last && {
      batch_size: concurrency,
      share: last.done / last.total,
      seconds: attempt.seconds() - began,
    };
    const progress = current && { progress: sweepProgress(settings, findings.levels, current) };
    if (events.length > 0) await measurements.save(at, progress ?? {}, events);
    return lastChat(services) === last_chat && !(await hasRestarted(services, engine, false, attempt));
  };
  const start = info('profile', `start:${ref.lease}`, `Concurrency ${concurrency}: ${spec.samples} requests`);
  await measurements.log(at, start);
  try {
    await followJob(
      services,
      {
        ref,
        owner: measurementName(at),
        program: 'load',
        spec,
        stage: 'profile',
        tell,
        onResult: (result) => (level = levelSchema.parse(result)),
        isDone: () => Promise.resolve(level !== undefined),
      },
      attempt,
    );
  } catch (error) {
    if (!(error instanceof Refusal && (await hasRestarted(services, engine, true, attempt)))) throw error;
  }
  return level;
}

async function urlsOf({ runtime, settings }: Services, engines: Running[]): Promise<LoadSpec['urls']> {
  const urls: Record<string, string> = {};
  for (const { ref } of engines) {
    const url = (await runtime.endpoint(ref))?.url;
    // The job finds a local process through the home.
    if (!url && sharesMachine(settings)) return undefined;
    if (!url) throw new Outage(`${ref.name} has no address`);
    urls[ref.name] = url;
  }
  return urls;
}

async function removeJobs(services: Services, at: Level, keep?: string): Promise<void> {
  const jobs = await services.records.holds.find({ kind: 'job', holder: measurementName(at) });
  // An attempt that wakes late must leave a later level's job alone.
  const own = jobs.filter(({ lease }) => lease.startsWith(`${at.lease}-${at.index}-`) && lease !== keep);
  for (const job of own) await removeHeld(services, job);
}

function describe(level: ProfileLevel): string {
  const { batch_size, samples, failures, errors, throughput, latency_mean, latency_p90 } = level;
  const failed = failures > 0 ? `; ${failures} of ${samples} requests failed: ${errors[0]}` : '';
  const latency = latency_mean === null ? '' : `, mean ${latency_mean.toFixed(3)} s, p90 ${latency_p90?.toFixed(3)} s`;
  return `Concurrency ${batch_size}: ${throughput.toFixed(2)} requests a second${latency}${failed}`;
}

function summaryOf({ settings: { latency_budget }, findings: { levels } }: StoredProfile): string {
  if (levels.every(({ latency_mean }) => latency_mean === null)) {
    throw new Refusal(`Every request failed: ${levels[0]?.errors[0]}`);
  }
  const within = throughputWithin(levels, latency_budget);
  const count = `Measured ${levels.length} ${levels.length === 1 ? 'level' : 'levels'}`;
  if (within.throughput === null) return `${count}. ${within.reason}`;
  return `${count}: ${within.throughput.toFixed(2)} requests a second within ${latency_budget} s`;
}
