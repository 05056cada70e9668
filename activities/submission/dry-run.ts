import { baseModelOf } from '../../domain/checkpoint/adapter/base-model.js';
import { outputLabelsOf } from '../../domain/checkpoint/inspection.js';
import type { DryRun } from '../../domain/submission/dry-run.js';
import { formatBytes, modelSize } from '../../domain/support/figures.js';
import { SAMPLE_CONVERSATION } from '../../domain/inference/formatter.js';
import { lengthsOf } from '../../domain/inference/lengths.js';
import { describeRule } from '../../domain/latency/rules.js';
import type { DryRunInput, Gate } from '../../domain/submission/run.js';
import type { Inspected } from '../../domain/submission/stored.js';
import { whyNoCoherenceCheck, whyNoQualityCheck, whyNoTurnCheck } from '../../domain/checkpoint/verification.js';
import { formatOf } from '../../inference/prompt/format.js';
import type { Attempt } from '../support/attempt.js';
import { examine } from '../checkpoint/inspect.js';
import type { Services } from '../support/services.js';
import { manifestOf } from './template.js';

/** Inspects and templates as a submission would, on a worker's machine and with its credentials, and writes nothing. */
export async function planSubmission(
  services: Services,
  input: DryRunInput,
  attempt: Attempt,
): Promise<{ found: DryRun }> {
  const { records, store } = services;
  const inspected = await examine(services, input, attempt);
  const { model, artifact, source, source_bytes, artifact_bytes, generation_params, formatter } = inspected;
  const { id, service_name } = await records.submissions.nextNames(input.model_repo);
  const artifact_uri = store.uri(artifact);

  const found: DryRun = {
    submission_id: id,
    model_repo: input.model_repo,
    revision: source.revision,
    base_model: baseModelOf(source),
    kind: model.kind,
    model_architecture: model.architecture,
    model_num_parameters: model.num_parameters,
    model_size: modelSize(model.num_parameters),
    context_length: model.context_length,
    output_labels: outputLabelsOf(model),
    quantization: model.quantization,
    source_bytes,
    artifact_bytes,
    artifact_uri,
    memory_needed: inspected.memory,
    generation_params,
    lengths: lengthsOf(inspected),
    formatter,
    sample_input: await (await formatOf(formatter, model)).render(SAMPLE_CONVERSATION),
    plan: [
      ...(inspected.choice ? [{ stage: 'inspect' as const, does: inspected.choice }] : []),
      {
        stage: 'convert',
        does: (await store.manifest(artifact)) ? 'Nothing: it is in the store' : conversionOf(inspected),
      },
      { stage: 'deploy', does: `Start ${inspected.engine} as ${service_name}` },
      { stage: 'verify', does: verificationOf(inspected, input.gate) },
      { stage: 'latency_check', does: `Ask for ${describeRule(input.gate.latency_check)}` },
    ],
    manifest: manifestOf(services, {
      id,
      service_name,
      gate: input.gate,
      replicas: input.gate.hardware.replicas,
      inspected,
      artifact_uri,
    }),
  };
  return { found };
}

function conversionOf({ converter, source_bytes, artifact_bytes, tensor_types }: Inspected): string {
  const from = formatBytes(source_bytes);
  const to = formatBytes(artifact_bytes);
  if (converter === 'none') return `Copy ${to} as it is`;
  if (converter === 'llm-compressor') return `${from} to about ${to}, by llm-compressor, which is installed if need be`;
  if (converter === 'llama.cpp')
    return `${from} to about ${to}, by llama.cpp's Python converter, which is installed if need be`;
  const types = Object.entries(tensor_types).map(([type, count]) => `${count} ${type}`);
  return `${from} to ${to} in one pass; tensors: ${types.join(', ')}`;
}

function verificationOf(inspected: Inspected, { quality_check }: Gate): string {
  const { converter } = inspected;
  const tokenizer = "compare the engine's tokenizer with the checkpoint's";
  const checks = [
    converter !== 'none' && tokenizer + (converter === 'llama.cpp' ? ', if it has a tokenizer.json' : ''),
    !whyNoCoherenceCheck(inspected, quality_check) && 'see that it can continue a text',
    !whyNoTurnCheck(inspected, quality_check) && 'see that it ends its turn',
    !whyNoQualityCheck(inspected, quality_check) && 'compare its predictions with the unquantized model',
  ].filter(Boolean);
  if (checks.length === 0) return 'Nothing: a ready GGUF has no checkpoint to be compared with';
  return checks.join('; ').replace(/^./, (first) => first.toUpperCase());
}
