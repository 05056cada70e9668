import { randomUUID } from 'node:crypto';
import { EngineError } from '../../adapters/engine/engine.js';
import { Outage } from '../../domain/support/errors.js';
import type { NewEvent } from '../../domain/submission/events.js';
import { upgradedGate } from '../../domain/submission/gate.js';
import { checkLengths, summarizeRound } from '../../domain/latency/rounds.js';
import { judgeCheck, planRound, type LatencyVerdict, type RoundPlan } from '../../domain/latency/rules.js';
import type { LatencyRound } from '../../domain/submission/record.js';
import { areAlike } from '../../domain/workload/served-by.js';
import type { Submission } from '../../domain/submission/stored.js';
import { RewardError } from '../../inference/served.js';
import { trial } from '../../inference/trial.js';
import type { Attempt } from '../support/attempt.js';
import { awaitProcessor } from '../capacity/claims.js';
import { giveWayToPreview, interruptibly, isChatting, lastPreview } from '../capacity/give-way.js';
import { info, warning } from '../support/log-lines.js';
import { rewardModelOf } from '../inference/reward.js';
import { bringUp, hasRestarted, servedModel, type ServicePhase } from '../workload/service.js';
import type { Services } from '../support/services.js';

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
  const takeProcessor = async (): Promise<void> => {
    await giveWayToPreview(services, at, attempt);
    await awaitProcessor(services, at, { stage: 'latency_check', processor: 'alone' }, attempt);
  };
  await takeProcessor();
  const submission = await phases.beginStage(at, 'latency_check');
  const gate = upgradedGate(submission.gate, services.settings).latency_check;

  // Rounds that were planned under another rule, before an upgrade, are measured again.
  for (let saved = submission.latency_check?.rule === gate.rule ? submission.latency_check : null; ;) {
    let rounds = saved?.rounds ?? [];
    // A check that began again on another build may be over in fewer rounds than the workflow has counted.
    const count = typeof saved?.passed === 'boolean' ? Math.min(at.round, rounds.length) : at.round;
    const round = rounds[count - 1];
    if (round) return judgeCheck(rounds.slice(0, count - 1), round, gate);

    const { incarnation, served_by } = await bringUp(services, await phases.current(at), at, attempt);
    if (rounds.length > 0 && !areAlike(saved?.served_by, served_by)) {
      rounds = [];
      const message = 'The build or the device has changed, so the check begins again';
      await phases.log(at, warning(SOURCE, `again:${incarnation}`, message));
    }
    const next = { ...at, round: rounds.length + 1 };
    const measured = await measure(services, submission, next, planRound(rounds, gate), incarnation, attempt);
    if ('void' in measured) {
      const message = `Round ${next.round} is void, because ${measured.void}. Measuring it again.`;
      await phases.log(at, warning(SOURCE, `void:${randomUUID()}`, message));
      if (attempt.stalls() > STALL_LIMIT) throw new Outage('The worker stalls too often to time the model');
      await takeProcessor();
      continue;
    }
    const { reason, ...verdict } = judgeCheck(rounds, measured.summary, gate);
    const { rule, limit, percentile } = gate;
    const confidence = rule === 'evidence' ? gate.confidence : undefined;
    // Evidence takes several rounds, so needing another is no sign of trouble.
    const well = !verdict.close && (verdict.passed ?? rule === 'evidence');
    const lines = [...measured.lines, describe(measured.summary, next.round)];
    const key = `${rule}:${next.round}:${incarnation}`;
    const events = [
      ...lines.map((line, index) => info(SOURCE, `${key}:${index}`, line)),
      (well ? info : warning)(SOURCE, `${key}:verdict`, reason),
    ];
    const check = { ...verdict, rule, limit, percentile, confidence, served_by, rounds: [...rounds, measured.summary] };
    saved = await phases.saveRound(at, check, events);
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

  const previewed = lastPreview(services);
  const beganInPreview = isChatting(services, previewed);
  const isPreviewed = (): boolean => beganInPreview || lastPreview(services) !== previewed;
  const latencies: number[] = [];
  const errors: string[] = [];
  const lines: string[] = [];
  for (let done = 0; done < requests && !settledBy({ latencies, failed: errors.length }); done++) {
    await services.records.phases.log(at, progress(at.round, done, requests));
    const stalls = attempt.stalls();
    const began = performance.now();
    const reply = await interruptibly(isPreviewed, (interrupted) =>
      attempt.within(request_timeout, (limit) =>
        trial(services, served, { signal: AbortSignal.any([limit, interrupted]), input_tokens, output_tokens }),
      ),
    ).catch((error: unknown) => {
      if (error instanceof EngineError) return error;
      if (isPreviewed()) return undefined;
      throw error;
    });
    const seconds = (performance.now() - began) / 1000;
    if (isPreviewed()) return { void: 'someone chatted with a model before its check' };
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
