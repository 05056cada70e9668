import type { DryRun, SubmissionInput } from '../../../client/api.js';
import { api } from '../../api.js';
import { faultAt } from '../../forms/faults.js';
import type { Sending } from '../../forms/form.js';
import { idNamed } from '../../names.js';
import { pageOf } from '../../paths.js';
import { ALL_CHECKPOINTS, FOLLOW } from './fields.js';

/** The server knows a reward model only by its id or alias. */
async function withNamesResolved(request: SubmissionInput): Promise<SubmissionInput> {
  const { reward_model: name, generation_params } = request;
  const isUsed = name && name.trim().toLowerCase() !== 'default' && Number(generation_params?.best_of) > 1;
  return isUsed ? { ...request, reward_model: await idNamed(name, 'reward_model') } : request;
}

export async function check(request: SubmissionInput, { signal }: Sending): Promise<DryRun> {
  const found = await api.dryRun(await withNamesResolved(request), signal);
  if ([undefined, 'auto', found.quantization].includes(request.quantization)) return found;
  throw faultAt('quantization', `cannot be chosen for this ready GGUF file, which keeps its own ${found.quantization}`);
}

/** Returns the page that shows what it made. */
export async function submit(
  given: SubmissionInput,
  scope: string | undefined,
  { idempotencyKey, signal }: Sending,
): Promise<string> {
  const request = await withNamesResolved(given);
  if (scope === FOLLOW) return api.followSource(request).then(() => '/');
  if (scope !== ALL_CHECKPOINTS) return pageOf((await api.submit(request, idempotencyKey)).submission_id);

  for (const { model_repo, labels } of (await api.checkpoints(request.model_repo)).models) {
    signal.throwIfAborted();
    const own = { ...request, model_repo, labels: { ...labels, ...request.labels } };
    await api.submit(own, `${idempotencyKey}:${encodeURIComponent(model_repo).slice(-120)}`);
  }
  return '/';
}
