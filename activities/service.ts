import { EngineError } from '../adapters/engine/engine.js';
import type { Endpoint } from '../adapters/runtime/runtime.js';
import type { Phase } from '../domain/run.js';
import { saved, type Submission } from '../domain/stored-submission.js';
import type { WorkloadRef } from '../domain/workload.js';
import type { ServedModel } from '../inference/served.js';
import type { Attempt } from './attempt.js';
import { warning } from './lines.js';
import { allowRestart, withLastLines } from './restarts.js';
import type { Services } from './services.js';

export interface ServicePhase extends Phase {
  lease: string;
}

const POLL_MS = 25;
const HEALTH_TIMEOUT_SECONDS = 5;
const REFUSED_PROBE_LIMIT = 3;

/**
 * Starts the submission's service, or re-attaches to it, and waits until it has answered a real request.
 * Returns the engine's incarnation. A service that is hopeless, or late, is a refusal with its last lines.
 */
export async function bringUp(
  services: Services,
  submission: Submission,
  at: ServicePhase,
  attempt: Attempt,
): Promise<string> {
  const { records, runtime } = services;
  const { ledger } = attempt;
  const ref = { name: submission.service_name, lease: at.lease };
  const timeout = submission.gate.deploy_timeout;
  const began = attempt.seconds() - ledger.waited_seconds;
  await records.phases.hold(at, { kind: 'service', ...ref });

  for (let refusedProbes = 0; ;) {
    attempt.signal.throwIfAborted();
    const seen = await runtime.observe(ref);
    if (seen.state === 'exited') {
      await allowRestart(runtime, ref, 'The engine', seen, ledger);
      const again = `The engine ${seen.how}. Starting it again.`;
      await records.phases.log(at, warning('engine', `restart:${seen.incarnation}`, again));
    }
    if (seen.state !== 'running') {
      await runtime.ensure(ref, saved(submission, 'manifest'));
      continue;
    }

    try {
      if (await answers(services, submission, ref, attempt)) {
        ledger.waited_seconds = 0;
        return seen.incarnation;
      }
    } catch (error) {
      if (!(error instanceof EngineError)) throw error;
      if (!error.unavailable && ++refusedProbes === REFUSED_PROBE_LIMIT) {
        throw await withLastLines(runtime, ref, `The model loaded but cannot reply: ${error.message}.`);
      }
    }
    ledger.waited_seconds = attempt.seconds() - began;
    if (ledger.waited_seconds > timeout) {
      throw await withLastLines(runtime, ref, `The engine was not ready within ${timeout} s (deploy.timeout).`);
    }
    await attempt.sleep(POLL_MS);
  }
}

export function servedModel(submission: Submission, { lease }: ServicePhase): ServedModel {
  return { ...saved(submission, 'inspected'), service: { name: submission.service_name, lease } };
}

export async function isLoaded({ engine }: Services, endpoint: Endpoint, attempt: Attempt): Promise<boolean> {
  return (await attempt.within(HEALTH_TIMEOUT_SECONDS, (signal) => engine.isLoaded(endpoint, signal))) ?? false;
}

async function answers(
  services: Services,
  submission: Submission,
  ref: WorkloadRef,
  attempt: Attempt,
): Promise<boolean> {
  const { runtime, engine } = services;
  const endpoint = await runtime.endpoint(ref);
  if (!endpoint) return false;
  const { generation_params, model } = saved(submission, 'inspected');
  const params = { ...generation_params, max_output_tokens: 1 };
  if (!(await isLoaded(services, endpoint, attempt))) return false;

  const patience = Math.min(submission.gate.deploy_timeout, 60);
  const answer = await attempt.within<unknown>(patience, async (signal) => {
    const prompt = await engine.tokenize(endpoint, 'Hello', true, signal);
    if (model.scoring) return engine.embed(endpoint, [prompt], signal);
    return engine.complete(endpoint, { prompt, params, prompt_cache: false }, signal);
  });
  return answer !== undefined;
}
