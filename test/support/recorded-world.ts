/* eslint-disable @typescript-eslint/require-await -- it answers at once where the real ones wait */
import type { Engine } from '../../adapters/engine/engine.js';
import LlamaServer from '../../adapters/engine/llama.cpp/index.js';
import { Revoked, type Runtime } from '../../adapters/runtime/runtime.js';
import type { LoadSpec } from '../../domain/profile/load-job.js';
import type { ProfileLevel } from '../../domain/profile/record.js';
import { TURN_CHECK_SEED } from '../../domain/checkpoint/verification.js';
import type { Manifest, WorkloadRef } from '../../domain/workload/spec.js';

type Row = Pick<ProfileLevel, 'batch_size' | 'throughput' | 'latency_mean' | 'latency_p50' | 'latency_p90'>;

const keyOf = ({ name, lease }: WorkloadRef) => `${name} ${lease}`;

/**
 * Stands in for engines and load jobs, which give recorded figures at once. Conversions are real. `skew` is the
 * milliseconds that the engine's replies are said to have taken, for a test to add to its clock.
 */
export class RecordedWorld {
  skew = 0;
  /** Seconds, for the latency check's requests to come. */
  latencies: number[] = [];
  table: Row[] = [];
  profilerIsReady = true;
  /** The load job of this concurrency does not finish. */
  holdLevel: number | undefined;
  /** Each service, and each load job as `load N`. */
  readonly started: string[] = [];
  readonly running = new Map<string, WorkloadRef & { manifest: Manifest }>();
  private readonly revoked = new Set<string>();

  constructor(private readonly hiddenSize: number) {}

  runtime(real: Runtime): Runtime {
    const isReal = ({ name }: WorkloadRef) => name.startsWith('convert-');
    const loadOf = (ref: WorkloadRef): LoadSpec | undefined => {
      const manifest = this.running.get(keyOf(ref))?.manifest;
      return manifest?.program === 'load' ? JSON.parse((manifest.args as string[])[0]!) : undefined;
    };
    const isFinished = (ref: WorkloadRef) => loadOf(ref) !== undefined && loadOf(ref)!.concurrency !== this.holdLevel;
    return {
      render: (spec) => real.render(spec),
      list: async () => [
        ...(await real.list()),
        ...[...this.running.values()].map((each) => ({ ...each, owner: String(each.manifest.owner) })),
      ],
      ensure: async (ref, manifest) => {
        if (isReal(ref)) return real.ensure(ref, manifest);
        if (this.revoked.has(keyOf(ref))) throw new Revoked(ref.name);
        this.running.set(keyOf(ref), { ...ref, manifest });
        this.started.push(loadOf(ref) ? `load ${loadOf(ref)!.concurrency}` : ref.name);
      },
      observe: async (ref) => {
        if (isReal(ref)) return real.observe(ref);
        if (isFinished(ref)) return { state: 'exited', incarnation: '1', crashed: false, how: 'exited with code 0' };
        return this.running.has(keyOf(ref)) ? { state: 'running', incarnation: '1' } : { state: 'absent' };
      },
      logs: async (ref, from) => {
        if (isReal(ref)) return real.logs(ref, from);
        if (!isFinished(ref) || ('after' in from && from.after)) return [];
        return [
          { id: '1', incarnation: '1', text: JSON.stringify({ type: 'result', result: this.levelOf(loadOf(ref)!) }) },
        ];
      },
      remove: async (ref) => {
        if (isReal(ref)) return real.remove(ref);
        this.revoked.add(keyOf(ref));
        this.running.delete(keyOf(ref));
      },
      endpoint: async (ref) => {
        const ready = this.running.has(keyOf(ref)) && (this.profilerIsReady || !ref.name.endsWith('-profiler'));
        return ready ? { fetch: () => Promise.reject(new Error('The stand-in engine needs no transport')) } : undefined;
      },
    };
  }

  engine(): Engine {
    // A readiness probe's prompt is one word.
    const take = (prompt: number[]) => (this.skew += prompt.length > 1 ? 1000 * (this.latencies.shift() ?? 0) : 0);
    const protocol: Partial<Engine> = {
      isLoaded: async () => true,
      build: async () => null,
      tokenize: async (_, text) => text.split(' ').map((word) => 10 + word.length),
      pool: async (_, prompts) => prompts.map((prompt) => (take(prompt), Array(this.hiddenSize).fill(0.1))),
      complete: async (_, { prompt, count = 1, seed = 0 }) => {
        if (seed < TURN_CHECK_SEED) take(prompt);
        const counts = { input_tokens: prompt.length, output_tokens: 3, cached_tokens: 0 };
        return Array(count).fill({ text: `Reply to ${prompt.join('')}`, finish_reason: 'stop', ...counts });
      },
    };
    return Object.assign(new LlamaServer(), protocol);
  }

  private levelOf({ concurrency, samples }: LoadSpec): ProfileLevel {
    const row = this.table.find(({ batch_size }) => batch_size === concurrency)!;
    const unrecorded = {
      latency_p99: null,
      time_to_first_token: null,
      time_per_output_token: null,
      generator_lag: null,
    };
    const rest = { samples, failures: 0, errors: [], seconds: 1, tokens_per_second: 1, cost_per_million_tokens: null };
    return { ...row, ...unrecorded, ...rest };
  }
}
