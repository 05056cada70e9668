import { monitorEventLoopDelay } from 'node:perf_hooks';
import { EngineError } from '../../adapters/engine/engine.js';
import type { JobLine } from '../../domain/artifact/convert-job.js';
import { percentileOf } from '../../domain/latency/rounds.js';
import type { LoadSpec } from '../../domain/profile/load-job.js';
import type { ProfileLevel } from '../../domain/profile/record.js';
import { costPerMillionTokens } from '../../domain/profile/sweep.js';
import { exactRequests, type ExactRequest } from '../../inference/profile/exact-requests.js';
import type { Serving } from '../../inference/served.js';
import { closedLoop, noReplyWithin, now, type Sample } from './closed-loop.js';

export type LevelSpec = Omit<LoadSpec, 'urls' | 'home' | 'store'>;

const PROGRESS_LINES = 20;
const ERRORS_KEPT = 5;
const LAG_RESOLUTION_MS = 10;
const LONGEST_PREPARATION_SECONDS = 3600;

/** Measures one concurrency level. What the engine does wrong is counted in the result, and never thrown. */
export async function measureLevel(
  serving: Serving,
  spec: LevelSpec,
  print: (line: JobLine) => void,
): Promise<ProfileLevel> {
  const began = now();
  const nextRequest = await requestsFor(serving, spec);
  const lag = monitorEventLoopDelay({ resolution: LAG_RESOLUTION_MS });
  let printed = -1;
  lag.enable();
  const clients = await closedLoop(spec, nextRequest, (done, total) => {
    const step = Math.floor((done * PROGRESS_LINES) / total);
    if (step > printed) print({ type: 'progress', done, total, unit: 'requests' });
    printed = step;
  }).finally(() => lag.disable());
  // The histogram holds the time between ticks, of which the resolution is no delay.
  const generator_lag = lag.count > 0 ? Math.max(0, lag.percentile(99) / 1e9 - LAG_RESOLUTION_MS / 1000) : null;
  return { ...figuresOf(clients, spec), seconds: now() - began, generator_lag };
}

/** If the engine cannot even tokenize, every request fails with that cause. */
async function requestsFor(serving: Serving, spec: LevelSpec): Promise<() => ExactRequest> {
  const timeoutSeconds = Math.min(spec.request_timeout, LONGEST_PREPARATION_SECONDS);
  const signal = AbortSignal.timeout(Math.ceil(timeoutSeconds * 1000));
  try {
    return await exactRequests(serving, spec.served, spec, signal);
  } catch (error) {
    const cause = error === signal.reason ? new EngineError(noReplyWithin(timeoutSeconds), false) : error;
    if (cause instanceof EngineError) return () => () => Promise.reject(cause);
    throw error;
  }
}

function figuresOf(clients: Sample[][], spec: LevelSpec): Omit<ProfileLevel, 'seconds' | 'generator_lag'> {
  const samples = clients.flat();
  const good = samples.filter(succeeded);
  const latencies = good.map(({ sent, ended }) => ended - sent);
  const streamed = good.flatMap(({ firstText, ...times }) => (firstText === undefined ? [] : { firstText, ...times }));
  const gaps = spec.output_tokens - 1;
  const throughput = sum(clients.map(rateOf));
  const tokens_per_second = throughput * (spec.served.model.scoring ? spec.input_tokens : spec.output_tokens);
  return {
    batch_size: spec.concurrency,
    samples: samples.length,
    failures: samples.length - good.length,
    errors: [...new Set(samples.flatMap(({ error }) => error ?? []))].slice(0, ERRORS_KEPT),
    throughput,
    latency_mean: mean(latencies),
    latency_p50: percentileOf(latencies, 50),
    latency_p90: percentileOf(latencies, 90),
    latency_p99: percentileOf(latencies, 99),
    time_to_first_token: mean(streamed.map(({ sent, firstText }) => firstText - sent)),
    time_per_output_token: gaps > 0 ? mean(streamed.map(({ firstText, ended }) => (ended - firstText) / gaps)) : null,
    tokens_per_second,
    cost_per_million_tokens: costPerMillionTokens(spec.hourly_price, tokens_per_second),
  };
}

/** A client's window holds whole requests only. One window for all would cut through a batch at each end. */
function rateOf(samples: Sample[]): number {
  const successes = samples.filter(succeeded).length;
  return successes && successes / (samples.at(-1)!.ended - samples[0]!.sent);
}

function succeeded({ error }: Sample): boolean {
  return error === undefined;
}

function sum(values: number[]): number {
  return values.reduce((total, each) => total + each, 0);
}

function mean(values: number[]): number | null {
  return values.length > 0 ? sum(values) / values.length : null;
}
