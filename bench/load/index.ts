import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { lastLaunch } from '../../adapters/runtime/local/launches.js';
import type { LoadSpec } from '../../domain/load.js';
import type { ProfileLevel } from '../../domain/profile.js';
import { runLoadJob, serveCheckpoint } from '../../test/profile/served.js';
import { makeCheckpoint } from '../../test/support/checkpoints.js';
import { median, repeat, type Figure } from '../figures.js';
import { ensureGuideLlm, runGuideLlm } from './guidellm.js';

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
  const [first, each] = [0.5, 0.04];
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
  const levels = [1, 4];
  const lengths = { samples: 16, input_tokens: 32, output_tokens: 16 };
  const python = await ensureGuideLlm();
  // With every core taken, each tool would slow the engine by its own use of the processor.
  const threads = Math.max(1, Math.min(4, availableParallelism() - 1));
  const { where, stop } = await serveCheckpoint(home, { repo: MODEL }, { threads });
  const tokenizer = fileURLToPath(`${where.store}/${where.served.artifact}`);
  const { name, lease } = where.served.service;
  const { port, api_key = '' } = lastLaunch(join(home, 'workloads', `${name}.${lease}`)) ?? {};
  const peer = { python, url: `http://127.0.0.1:${port}`, api_key, tokenizer, scratch: home, levels };

  // The tools take turns, so that a machine whose speed drifts favours neither.
  const runs = await repeat(RUNS, async () => ({
    ours: await repeat(levels.length, (index) => measureLevel({ ...where, ...lengths, concurrency: levels[index]! })),
    theirs: await runGuideLlm({ ...peer, ...lengths, served: where.served }),
  })).finally(stop);

  const compared = [
    ['throughput', 'throughput', 'a second'],
    ['median latency', 'latency_p50', 's'],
  ] as const;
  for (const [index, level] of levels.entries()) {
    for (const [figure, key, unit] of compared) {
      const ours = runs.map((run) => run.ours[index]?.[key] ?? NaN);
      const theirs = runs.map((run) => run.theirs[index]?.[key] ?? NaN);
      const name = `llama-server, ${level} in flight: ${figure}`;
      yield { name: `${name}, Slipway`, samples: ours, unit };
      yield { name: `${name}, GuideLLM`, samples: theirs, unit };
      yield { name: `${name}, difference`, samples: [percentOff(median(ours), median(theirs))], unit: '%', atMost: 5 };
    }
  }
}

async function measureLevel(spec: Omit<LoadSpec, 'request_timeout'>): Promise<ProfileLevel> {
  const { level } = await runLoadJob(JOB, { ...spec, request_timeout: 120 });
  if (level.failures > 0) throw new Error(`${level.failures} requests failed: ${level.errors.join('; ')}`);
  return level;
}

function percentOff(value: number, truth: number): number {
  return Math.abs(value / truth - 1) * 100;
}
