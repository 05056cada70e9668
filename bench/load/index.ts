import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { lastLaunch } from '../../adapters/runtime/local/launches.js';
import type { LoadSpec } from '../../domain/profile/load-job.js';
import type { ProfileLevel } from '../../domain/profile/record.js';
import { runLoadJob, serveCheckpoint } from '../../test/profile/served.js';
import { makeCheckpoint } from '../../test/support/checkpoints.js';
import { repeat, type Figure } from '../figures.js';
import { poll } from '../stack.js';
import { ensureGuideLlm, runGuideLlm, type GuideLlmLevel } from './guidellm.js';

const JOB = fileURLToPath(new URL('../../jobs/load/main.js', import.meta.url));
const STAND_IN = fileURLToPath(new URL('./stand-in-main.js', import.meta.url));
const MODEL = 'HuggingFaceTB/SmolLM2-135M-Instruct';
const RUNS = 3;

/** How true the load generator's figures are. It needs the Hub. */
export async function* load(): AsyncGenerator<Figure> {
  const scratch = mkdtempSync(join(tmpdir(), 'slipway-bench-'));
  try {
    yield* againstKnownDelays(mkdtempSync(join(scratch, 'home-')));
    yield* besideGuideLlm(mkdtempSync(join(scratch, 'home-')));
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

async function* againstKnownDelays(home: string): AsyncGenerator<Figure> {
  const first = 0.5;
  const each = 0.04;
  const level = { concurrency: 200, samples: 800, input_tokens: 256, output_tokens: 64 };
  const latency = first + each * (level.output_tokens - 1);
  const command = (): string[] => [process.execPath, STAND_IN, String(first), String(each)];
  const { where, stop } = await serveCheckpoint(home, await makeCheckpoint(home), { command });
  const runs = await repeat(RUNS, () => measureLevel({ ...where, ...level })).finally(stop);

  const truths = [
    ['throughput', 'throughput', level.concurrency / latency],
    ['median latency', 'latency_p50', latency],
    ['time to first token', 'time_to_first_token', first],
    ['time per output token', 'time_per_output_token', each],
  ] as const;
  for (const [name, key, truth] of truths) {
    const samples = runs.map((run) => percentOff(run[key] ?? NaN, truth));
    yield { name: `stand-in, 200 in flight: error in ${name}`, samples, unit: '%', atMost: 2 };
  }
  const lags = runs.map(({ generator_lag }) => (generator_lag ?? NaN) * 1000);
  yield { name: "stand-in, 200 in flight: the generator's p99 lag", samples: lags, unit: 'ms' };
}

async function* besideGuideLlm(home: string): AsyncGenerator<Figure> {
  const levels = [1, 2];
  const samples = 40;
  const lengths = { input_tokens: 32, output_tokens: 16 };
  const python = await ensureGuideLlm();
  // With every core taken, each tool would slow the engine by its own use of the processor.
  const threads = Math.max(1, Math.min(4, availableParallelism() - 1));
  const { where, stop } = await serveCheckpoint(home, { repo: MODEL }, { threads });
  const tokenizer = fileURLToPath(`${where.store}/${where.served.artifact}`);
  const { name, lease } = where.served.service;
  const { port, api_key = '' } = lastLaunch(join(home, 'workloads', `${name}.${lease}`)) ?? {};
  const peer = { python, url: `http://127.0.0.1:${port}`, api_key, tokenizer, scratch: home, served: where.served };

  // Both load the engine at once. On a shared machine its speed drifts by far more than 5% from one minute to the next.
  const together = async (concurrency: number): Promise<[ProfileLevel, GuideLlmLevel]> =>
    Promise.all([
      // GuideLLM is slow to start, and has no warm-up: it is given the requests that ours spends on one.
      poll(() => isWorking(peer)).then(() => measureLevel({ ...where, ...lengths, samples, concurrency })),
      runGuideLlm({ ...peer, ...lengths, samples: samples + concurrency, concurrency }),
    ]);
  const runs = await repeat(levels.length, (index) => repeat(RUNS, () => together(levels[index]!))).finally(stop);

  const compared = [
    ['throughput', 'throughput', 'a second'],
    ['median latency', 'latency_p50', 's'],
  ] as const;
  for (const [index, level] of levels.entries()) {
    for (const [figure, key, unit] of compared) {
      const pairs = runs[index]!.map(([ours, theirs]) => [ours[key] ?? NaN, theirs[key]] as const);
      const name = `llama-server, ${level} in flight each: ${figure}`;
      yield { name: `${name}, Slipway`, samples: pairs.map(([ours]) => ours), unit };
      yield { name: `${name}, GuideLLM`, samples: pairs.map(([, theirs]) => theirs), unit };
      yield { name: `${name}, difference`, samples: pairs.map((pair) => percentOff(...pair)), unit: '%', atMost: 5 };
    }
  }
}

async function isWorking({ url, api_key }: { url: string; api_key: string }): Promise<boolean> {
  const response = await fetch(`${url}/slots`, { headers: { authorization: `Bearer ${api_key}` } });
  return ((await response.json()) as { is_processing: boolean }[]).some((slot) => slot.is_processing);
}

async function measureLevel(spec: Omit<LoadSpec, 'request_timeout'>): Promise<ProfileLevel> {
  const { level } = await runLoadJob(JOB, { ...spec, request_timeout: 120 });
  if (level.failures > 0) throw new Error(`${level.failures} requests failed: ${level.errors.join('; ')}`);
  return level;
}

function percentOff(value: number, truth: number): number {
  return Math.abs(value / truth - 1) * 100;
}
