import type { Outline } from '../../application/checkpoint/inspect.js';
import type { Quantization } from '../../domain/artifact/quantization.js';
import { baseModelOf } from '../../domain/checkpoint/adapter/base-model.js';
import { Refusal } from '../../domain/support/errors.js';
import { formatBytes, modelSize } from '../../domain/support/figures.js';
import { resolveFormatter } from '../../domain/inference/formatter.js';
import { resolveGenerationParams } from '../../domain/inference/generation.js';
import { lengthsOf, lengthsText } from '../../domain/inference/lengths.js';
import { refuseUnfitRewardScore } from '../../domain/inference/reward.js';
import type { DryRunInput, Phase } from '../../domain/submission/run.js';
import { parseSourceRef } from '../../domain/checkpoint/source.js';
import type { Inspected } from '../../domain/submission/stored.js';
import { formatOf } from '../../inference/prompt/format.js';
import { refuseIfNoMessageFits } from '../../inference/prompt/truncate.js';
import { freshConversation } from '../../inference/latency/fresh-conversation.js';
import { READ_WEIGHTS_SECONDS, type Attempt } from '../support/attempt.js';
import { refuseIfDiskIsShort, refuseIfMemoryIsShort } from '../capacity/fit.js';
import { withSmallestThatWillDo } from '../evaluation/auto-quantization.js';
import { hubAccessOf } from './hub-access.js';
import { sizeEngine } from './lengths.js';
import { info, warning } from '../support/log-lines.js';
import type { Services } from '../support/services.js';
import { inspectSourceOrStored } from './stored-source.js';

type Candidate = DryRunInput;
type Resolved = Pick<
  Inspected,
  'engine' | 'formatter' | 'generation_params' | 'lengths' | 'chosen_stops' | 'reward_score' | 'slots' | 'memory'
>;

/** After this, what the store's check has left is abandoned. */
const CHECK_SECONDS = 30;

export async function inspect(services: Services, at: Phase, attempt: Attempt): Promise<object> {
  const { phases } = services.records;
  const submission = await phases.beginStage(at, 'inspect');
  if (submission.inspected) return {};

  const inspectAs = (quantization?: Quantization | 'auto'): Promise<Inspected> =>
    examine(services, { ...submission, request: { ...submission.request, quantization } }, attempt);
  const asked = await inspectAs(submission.request.quantization);
  const inspected =
    submission.request.quantization === 'auto'
      ? await withSmallestThatWillDo(services, at, asked, inspectAs, attempt)
      : asked;
  // Credentials that can write and not delete would leave a teardown that never ends.
  await services.store.check?.((name) => services.records.leftovers.watch(name, CHECK_SECONDS));
  const { model, source, artifact_bytes, memory } = inspected;
  const base = baseModelOf(source);
  const found =
    `${model.architecture} with ${modelSize(model.num_parameters)} parameters and a context of ` +
    `${model.context_length} tokens, at revision ${source.revision.slice(0, 12)}` +
    (base ? `, as an adapter of ${base.model_repo} at revision ${base.revision.slice(0, 12)}` : '');
  const needs = `${formatBytes(artifact_bytes)} as ${model.quantization}, and about ${formatBytes(memory.total)} of memory to run`;
  await phases.endStage(at, 'inspect', 'done', { inspected }, [
    ...(inspected.choice ? [warning('inspect', 'choice', inspected.choice)] : []),
    info('inspect', 'found', found),
    info('inspect', 'context', `Serving a context of ${lengthsText(lengthsOf(inspected))}`),
    info('inspect', 'needs', needs),
  ]);
  return {};
}

/** Pins the revision, and refuses what cannot work before any weights move. */
export async function examine(services: Services, candidate: Candidate, attempt: Attempt): Promise<Inspected> {
  const { request, gate } = candidate;
  const { machine } = services;
  const engine = services.engines[gate.hardware.engine];
  for (const model of [request.model_repo, request.base_model]) {
    if (machine || !model || parseSourceRef(model).type !== 'disk') continue;
    throw new Refusal(
      `${model} is on a disk, which jobs in a cluster cannot read. Copy it to S3, and submit s3://bucket/prefix.`,
    );
  }
  if (machine) engine.refuseIfMissing(machine);
  const named = (error: unknown): never => {
    throw error instanceof Refusal ? new Refusal(`${candidate.model_repo}: ${error.message}`) : error;
  };
  const resolve = async (outline: Outline): Promise<Resolved> => {
    const resolved = await resolveDefaults(services, candidate, outline);
    // A chat template that cannot render throws here, and not after the conversion.
    const format = await formatOf(resolved.formatter, outline.model);
    await format.render(freshConversation());
    const limit = request.generation_params?.max_input_tokens;
    if (limit && !outline.model.scoring) await refuseIfNoMessageFits(format, limit);
    engine.vet?.(resolved.generation_params);
    engine.vetHardware?.(outline.model, gate.hardware);
    await refuseIfMemoryIsShort(services, resolved, gate.hardware);
    return resolved;
  };
  const vet = (outline: Outline): Promise<Resolved> => resolve(outline).catch(named);

  const inspecting = inspectSourceOrStored(services, candidate, {
    ...services.sources,
    token: services.openToken(await hubAccessOf(services, candidate)),
    allowed: gate.allowed_sources,
    signal: attempt.signal,
    engines: [engine],
    vet,
  });
  // A folder is named by its files' hashes.
  const inspection = await attempt.allow(READ_WEIGHTS_SECONDS, inspecting);
  // A commit that was inspected before comes back unvetted.
  const inspected = { ...inspection, ...(await vet(inspection)) };
  if (machine) await refuseIfDiskIsShort(services, inspected, gate).catch(named);
  return inspected;
}

async function resolveDefaults(services: Services, { request, gate }: Candidate, outline: Outline): Promise<Resolved> {
  const { engine } = services.settings;
  const { model } = outline;
  const context =
    model.context_length <= engine.max_context
      ? { tokens: model.context_length, limitedBy: "the model's context" }
      : { tokens: engine.max_context, limitedBy: 'the setting engine.max_context' };
  const formatter = resolveFormatter(request.formatter, model.chat_template !== null);
  const use = { ownTemplate: formatter === 'chat_template', scores: model.scoring !== null };
  const generation_params = resolveGenerationParams(request.generation_params ?? {}, context, use);
  // Its candidates are sampled in one batch.
  const slots = Math.max(gate.hardware.slots ?? engine.slots, generation_params.best_of);
  const sized = await sizeEngine(services, { request, gate }, { ...outline, generation_params, slots });
  const { reward_score } = request;
  if (reward_score) refuseUnfitRewardScore(reward_score, model);
  const chosen_stops = request.generation_params?.stopping_words ?? [];
  return { engine: gate.hardware.engine, formatter, generation_params, chosen_stops, reward_score, slots, ...sized };
}
