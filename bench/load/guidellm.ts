import { randomInt } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { ensurePackage } from '../../adapters/tools/index.js';
import { pathInPrefix, type Package } from '../../adapters/tools/packages.js';
import type { LoadSpec } from '../../domain/profile/load-job.js';
import { measure } from '../processes.js';

// From PyPI, torch would bring gigabytes of CUDA libraries. Sanic is left out: only GuideLLM's mock server needs it.
const GUIDELLM: Package = {
  name: 'guidellm',
  version: '0.8.1',
  specs: [
    'python=3.12',
    'pytorch-cpu=2.10.0',
    'transformers=5',
    'datasets=5',
    'click=8.4',
    'httpx<1',
    'numpy=2',
    'pydantic=2',
    'pydantic-settings',
    'eval_type_backport',
    'faker',
    'ftfy',
    'h2',
    'loguru',
    'msgpack-python',
    'protobuf',
    'pyyaml',
    'rich',
    'tabulate',
    'uvloop',
    'more-itertools',
    'websockets',
    'sniffio',
    'wrapt',
    'pip',
  ],
  wheels: [
    'guidellm==0.8.1 --hash=sha256:3236095f7ad59f4618226483947aa635af7c723be911d46efac967ca5f468fd3',
    'culsans==0.10.0 --hash=sha256:e832c9635ab7016cf62565de294269f4708cd92200d00dafdd2e5a1943587f2e',
    'aiologic==0.17.1 --hash=sha256:c66b319830fedb7ca3d2b2125fa6f5b653f89418c2a27ea76f259ec5f00943c0',
  ],
  growth: 4.8,
};

/** Returns a Python that has GuideLLM. */
export async function ensureGuideLlm(): Promise<string> {
  return pathInPrefix(await ensurePackage(GUIDELLM, { onLine: console.error }), 'python');
}

const figure = z.object({
  successful: z.object({ mean: z.number(), median: z.number(), min: z.number(), max: z.number() }),
});
const report = z.object({
  benchmarks: z.array(
    z.object({
      metrics: z.object({
        request_totals: z.object({ successful: z.int(), errored: z.int() }),
        requests_per_second: figure,
        request_latency: figure,
        prompt_token_count: figure,
        output_token_count: figure,
      }),
    }),
  ),
});

export interface GuideLlmRun extends Pick<
  LoadSpec,
  'concurrency' | 'samples' | 'input_tokens' | 'output_tokens' | 'served'
> {
  python: string;
  url: string;
  api_key: string;
  /** A folder with the model's tokenizer files. */
  tokenizer: string;
  scratch: string;
}

export interface GuideLlmLevel {
  throughput: number;
  latency_p50: number;
}

/** Measures one level. It throws unless the engine itself counted the lengths that were asked, in every request. */
export async function runGuideLlm(run: GuideLlmRun): Promise<GuideLlmLevel> {
  const { samples, input_tokens, output_tokens, scratch } = run;
  const { temperature, top_p, min_p, top_k } = run.served.generation_params;
  const scenario = join(scratch, 'scenario.json');
  const output = join(scratch, 'report.json');
  const spec = {
    backend: {
      kind: 'openai_http',
      target: run.url,
      api_key: run.api_key,
      model: 'measured',
      request_format: '/v1/completions',
      extras: { body: { cache_prompt: false, temperature, top_p, min_p, top_k } },
    },
    tokenizer: { kind: 'huggingface_auto', model: run.tokenizer },
    data: [{ kind: 'synthetic_text', prompt_tokens: input_tokens, output_tokens }],
    profile: { kind: 'concurrent', streams: [run.concurrency] },
    constraints: [{ kind: 'max_requests', count: samples }],
    seed: { kind: 'static', value: randomInt(2 ** 30) },
    outputs: [{ kind: 'json', path: output }],
  };
  writeFileSync(scenario, JSON.stringify({ spec }), { mode: 0o600 });
  const offline = { HF_HUB_OFFLINE: '1', HF_DATASETS_OFFLINE: '1', HF_HUB_DISABLE_TELEMETRY: '1' };
  const env = { PATH: process.env.PATH, HOME: scratch, TMPDIR: scratch, ...offline };
  await measure([run.python, '-I', '-m', 'guidellm', 'run', '--config', scenario, '--disable-console'], env);

  const { metrics } = report.parse(JSON.parse(readFileSync(output, 'utf8'))).benchmarks[0]!;
  const read = metrics.prompt_token_count.successful;
  const written = metrics.output_token_count.successful;
  const { successful, errored } = metrics.request_totals;
  // Its report now and then lacks one request, with no error.
  if (errored > 0 || successful < samples - 1)
    throw new Error(`Of GuideLLM's ${samples} requests, ${successful} succeeded and ${errored} failed`);
  const lengths = [read.min, read.max, written.min, written.max].join();
  const asked = [input_tokens, input_tokens, output_tokens, output_tokens].join();
  if (lengths !== asked) throw new Error(`GuideLLM's shortest and longest lengths were ${lengths}, not ${asked}`);
  return {
    throughput: metrics.requests_per_second.successful.mean,
    latency_p50: metrics.request_latency.successful.median,
  };
}
