import type { OpenModel } from '../../application/checkpoint/inspect.js';
import type { Source } from '../../adapters/source/source.js';
import { Defect, quoted } from '../../domain/checkpoint/defect.js';
import type { PlannedLayer } from '../../domain/checkpoint/plan.js';
import type { FloatTensor } from '../../domain/checkpoint/safetensors.js';
import { HEAD_FILE, TOKENIZER_CONFIG_FILE, TOKENIZER_FILE } from '../../domain/artifact/manifest.js';
import { encodeFloats, type ScoringHead } from '../../domain/artifact/scoring-head.js';
import { Cursor } from '../../adapters/source/cursor.js';
import { readFloats } from './rows.js';

/** The small files that an artifact keeps beside its model, by name. */
export async function sideFilesOf({ source, recipe }: OpenModel): Promise<Map<string, Uint8Array>> {
  if (recipe.type === 'safetensors') return recipe.plan.sideFiles;
  const plan = recipe.type === 'convert' ? recipe.plan : undefined;
  const files = new Map<string, Uint8Array>();
  for (const name of [TOKENIZER_FILE, TOKENIZER_CONFIG_FILE]) {
    const bytes = recipe.type === 'llama.cpp' ? recipe.plan.settings.get(name) : plan?.sideFiles.get(name);
    if (bytes) files.set(name, bytes);
  }
  if (plan?.scoringLayers)
    files.set(HEAD_FILE, Buffer.from(JSON.stringify(await readHead(source, plan.scoringLayers))));
  return files;
}

async function readHead(source: Source, planned: PlannedLayer[]): Promise<ScoringHead> {
  const cursor = new Cursor(source);
  const encoded = new Map<FloatTensor, string>();
  const tensors = planned.flatMap(({ weight, bias }) => (bias ? [weight, bias] : [weight]));
  try {
    // In the source's order, so that one request gets neighbours.
    for (const tensor of tensors.sort((a, b) => a.start - b.start)) {
      const values = await readFloats(cursor, tensor);
      if (!values.every(Number.isFinite)) {
        throw new Defect(
          `the tensor ${quoted(tensor.name)} in ${tensor.file} holds NaN or infinity. Submit a checkpoint from before training diverged.`,
        );
      }
      encoded.set(tensor, encodeFloats(values));
    }
  } finally {
    await cursor.close();
  }
  return {
    layers: planned.map(({ weight, bias, activation }) => ({
      weight: encoded.get(weight)!,
      bias: bias ? encoded.get(bias)! : null,
      outputs: weight.shape[0]!,
      activation,
    })),
  };
}
