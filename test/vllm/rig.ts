import { readFileSync } from 'node:fs';
import { delimiter } from 'node:path';
import OpenAI from 'openai';
import { localWorkloads } from '../../adapters/runtime/local/index.js';
import { apiKeyOf } from '../../adapters/settings/api-key.js';
import type { SubmissionInput } from '../../client/api.js';
import { processesWith } from '../support/processes.js';
import { Rig } from '../support/rig.js';
import { until } from '../support/until.js';
import { ensureVllm } from './install.js';

/** An engine takes minutes to start on a busy machine. */
const LIMIT_MS = 30 * 60_000;

/** The whole stack, with the real vLLM as its only engine. No setting here says how much memory vLLM may take. */
export class VllmRig extends Rig {
  openai!: OpenAI;
  apiKey = '';

  protected override until: typeof until = (what, check, limitMs = LIMIT_MS) => until(what, check, limitMs);

  override async open(settings: object = {}, env: NodeJS.ProcessEnv = {}) {
    // Neither compiled graphs nor a process apart for the model would pay for their start.
    const own = {
      VLLM_CPU_OMP_THREADS_BIND: 'nobind',
      VLLM_ENABLE_V1_MULTIPROCESSING: 0,
      TORCHDYNAMO_DISABLE: 1,
      DO_NOT_TRACK: 1,
    };
    const usual = { engine: 'vllm', args: ['--enforce-eager'], env: own };
    const hardware = { usual, exact: { ...usual, args: [...usual.args, '--dtype', 'float32'] } };
    const patient = {
      deploy: { timeout: '30m' },
      latency_check: { rule: 'best_round', requests: 1, limit: '170s' },
    };
    const PATH = process.env.PATH + delimiter + (await ensureVllm());
    await super.open({ hardware, default_hardware: 'usual', ...patient, ...settings }, { PATH, ...env });
    this.apiKey = apiKeyOf(this.home);
    this.openai = new OpenAI({ baseURL: `${this.url}/v1`, apiKey: this.apiKey, maxRetries: 0 });
  }

  /** Past the gateway: the engine's own routes, and its arguments. */
  async engineOf(id: string) {
    const [hold] = await this.records.holds.find({ holder: id, kind: 'service' });
    const { manifest } = (await this.records.submissions.get(id))!;
    return { endpoint: (await localWorkloads(this.home).endpoint(hold))!, args: manifest.args as string[] };
  }

  /** With the processes that vLLM starts, whose titles name no home. */
  vllmPids() {
    const pids = processesWith(this.root)
      .filter(({ args }) => args.includes('--uds'))
      .map(({ pid }) => pid);
    for (const pid of pids) {
      const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8');
      pids.push(...children.split(' ').filter(Boolean).map(Number));
    }
    return pids;
  }

  allEnded(pids: number[]) {
    return until("vLLM's processes have ended", () => !processesWith('').some(({ pid }) => pids.includes(pid)));
  }

  /** In 32 bits, so that its numbers can be held to an oracle's. */
  deployExact(folder: string, request: Partial<SubmissionInput> = {}) {
    return this.deploy({ model_repo: folder, hardware: 'exact', ...request });
  }
}
