import { randomUUID } from 'node:crypto';
import { EngineError } from '../adapters/engine/engine.js';
import { Outage } from '../domain/errors.js';
import type { NewEvent } from '../domain/events.js';
import {
  checkLengths,
  judgeCheck,
  planRound,
  summarizeRound,
  type LatencyVerdict,
  type RoundPlan,
} from '../domain/latency.js';
import type { LatencyRound } from '../domain/record.js';
import type { Submission } from '../domain/stored-submission.js';
import { RewardError } from '../inference/served.js';
import { trial } from '../inference/trial.js';
import type { Attempt } from './attempt.js';
import { awaitProcessor } from './capacity.js';
import { info, warning } from './lines.js';
import { rewardModelOf } from './reward.js';
import { bringUp, hasRestarted, servedModel, type ServicePhase } from './service.js';
import type { Services } from './services.js';

export interface Round extends ServicePhase {
  /** Counted from 1. */
  round: number;
}

interface Measured {
  summary: LatencyRound;
  /** One for each request. */
  lines: string[];
}

const SOURCE = 'latency_check';
const STALL_LIMIT = 10;

/** Measures one round and saves it. A retry finds a saved round, and does not measure it again. */
export async function latencyRound(services: Services, at: Round, attempt: Attempt): Promise<LatencyVerdict> {
  const { phases } = services.records;
  // Kept for all the rounds, since it ends with the status.
  await awaitProcessor(services, at, { stage: 'latency_check', processor: 'alone' }, attempt);
  const submission = await phases.beginStage(at, 'latency_check');
  const gate = submission.gate.latency_check;

  let rounds = submission.latency_check?.rounds ?? [];
  for (;;) {
    const round = rounds[at.round - 1];
    if (round) return judgeCheck(rounds.slice(0, at.round - 1), round, gate);

    const incarnation = await bringUp(services, submission, at, attempt);
    const measured = await measure(services, submission, at, planRound(rounds, gate), incarnation, attempt);
    if ('void' in measured) {
      const message = `Round ${at.round} is void, because ${measured.void}. Measuring it again.`;
      await phases.log(at, warning(SOURCE, `void:${randomUUID()}`, message));
      if (attempt.stalls() > STALL_LIMIT) throw new Outage('The worker stalls too often to time the model');
      continue;
    }
    const { passed, reason } = judgeCheck(rounds, measured.summary, gate);
    const { limit, percentile, confidence } = gate;
    // With a confidence, needing another round is no sign of trouble.
    const well = passed ?? confidence !== undefined;
    const lines = [...measured.lines, describe(measured.summary, at.round)];
    const events = [
      ...lines.map((line, index) => info(SOURCE, `${at.round}:${index}`, line)),
      (well ? info : warning)(SOURCE, `${at.round}:verdict`, reason),
    ];
    const check = { passed, limit, percentile, confidence, rounds: [...rounds, measured.summary] };
    ({ rounds } = await phases.saveRound(at, check, events));
  }
}

async function measure(
  services: Services,
  submission: Submission,
  at: Round,
  { requests, settledBy }: RoundPlan,
  incarnation: string,
  attempt: Attempt,
): Promise<Measured | { void: string }> {
  const { request_timeout, percentile } = submission.gate.latency_check;
  const reward = await rewardModelOf(services, submission, attempt);
  const served = { ...servedModel(submission, at), reward: reward?.served };
  const { input_tokens, output_tokens } = checkLengths(submission.gate.latency_check, served);
  const engine = { ref: served.service, incarnation };

  const latencies: number[] = [];
  const errors: string[] = [];
  const lines: string[] = [];
  for (let done = 0; done < requests && !settledBy({ latencies, failed: errors.length }); done++) {
    await services.records.phases.log(at, progress(at.round, done, requests));
    const stalls = attempt.stalls();
    const began = performance.now();
    const reply = await attempt
      .within(request_timeout, (signal) => trial(services, served, { signal, input_tokens, output_tokens }))
      .catch((error: unknown) => {
        if (error instanceof EngineError) return error;
        throw error;
      });
    const seconds = (performance.now() - began) / 1000;
    if (attempt.stalls() > stalls) return { void: 'the worker stalled' };

    const unavailable = reply instanceof EngineError && reply.unavailable;
    const isRewards = reply instanceof RewardError;
    if (await hasRestarted(services, engine, unavailable && !isRewards, attempt)) return { void: 'the engine stopped' };
    if (reward && (await hasRestarted(services, reward.engine, unavailable && isRewards, attempt))) {
      return { void: "its reward model's engine stopped" };
    }

    const request = `Round ${at.round}, request ${done + 1}`;
    if (reply === undefined || reply instanceof EngineError) {
      const why = reply?.message ?? `no reply within ${request_timeout} s (latency_check.request_timeout)`;
      errors.push(why);
      lines.push(`${request} failed: ${why}`);
    } else {
      latencies.push(seconds);
      lines.push(`${request}: ${seconds.toFixed(3)} s, ${reply}`);
    }
  }
  return { summary: summarizeRound(latencies, errors, percentile), lines };
}

function progress(round: number, done: number, total: number): NewEvent {
  const message = `Round ${round}: ${done} of ${total} requests`;
  const key = `${SOURCE}:progress:${round}:${done}`;
  return { type: 'progress', source: SOURCE, stage: 'latency_check', key, message, done, total, unit: 'requests' };
}

function describe({ latencies, failed, mean, percentiles }: LatencyRound, round: number): string {
  const counts = `Round ${round}: ${latencies.length + failed} requests, ${failed} failed`;
  if (mean === null) return counts;
  const figures = Object.entries(percentiles).map(([percentile, value]) => `p${percentile} ${value?.toFixed(3)}`);
  return `${counts}; in seconds, mean ${mean.toFixed(3)}, ${figures.join(', ')}`;
}
