import { ADDED_TOKENS_FILE } from '../../domain/checkpoint/tokenizer/added-tokens.js';
import { embedderClassOf, refuseOtherClass, refuseUnconvertible } from '../../domain/checkpoint/architectures/index.js';
import { Defect } from '../../domain/checkpoint/defect.js';
import { jsonIn } from '../../domain/checkpoint/tokenizer/settings.js';
import {
  planSafetensors,
  classNameOf,
  type SafetensorsPlan,
} from '../../domain/checkpoint/safetensors-artifact/plan.js';
import { CONFIG_FILE, TOKENIZER_CONFIG_FILE, TOKENIZER_FILE } from '../../domain/artifact/manifest.js';
import type { SafetensorsQuantization } from '../../domain/artifact/quantization.js';
import { allInOrder, Files, listUnlessWeights, NO_TOKENIZER, USUAL_FILES } from './read.js';
import { refuseUnlessRunnable } from './runnable.js';
import type { ModelCheck } from '../../adapters/engine/engine.js';
import type { Source } from '../../adapters/source/source.js';

const SETTINGS_FILES = [...USUAL_FILES, ADDED_TOKENS_FILE, 'tokenizer.model'];

/** Plans a safetensors artifact. `sizes` are those of the files that it is made from. */
export async function readForSafetensors(
  source: Source,
  quantization: SafetensorsQuantization,
  engines: ModelCheck[],
): Promise<{ plan: SafetensorsPlan; sizes: Map<string, number>; mended: boolean }> {
  await refuseGguf(source, engines[0]?.title);
  const files = new Files(source);
  const { auto_map: ownCode, ...config } = await files.config();
  refuseUnconvertible(config);
  const embedder = await files.embedder(config);
  const className = embedder ? embedderClassOf(config).className : classNameOf(config);
  refuseUnlessRunnable(className, engines);
  refuseOtherClass(ownCode, className);

  const [tensors] = await allInOrder([files.tensors(), files.read(SETTINGS_FILES)]);
  const { small } = files;
  files.plainJson();
  if (jsonIn(small, TOKENIZER_CONFIG_FILE)?.auto_map) {
    throw new Defect(
      `${TOKENIZER_CONFIG_FILE} (auto_map) asks for the repo's own code, which Slipway never runs. ` +
        `If ${TOKENIZER_FILE} is the whole tokenizer, remove auto_map and set tokenizer_class to PreTrainedTokenizerFast.`,
    );
  }
  await files.loadTokenizer(
    { writes: !embedder && !className.endsWith('Classification') },
    config.model_type === 'bert',
  );
  if (!small.has(TOKENIZER_FILE)) throw new Defect(NO_TOKENIZER);
  // The code that auto_map names stays behind, so the artifact must not ask for it.
  if (ownCode !== undefined) small.set(CONFIG_FILE, Buffer.from(JSON.stringify(config, null, 2)));

  const plan = planSafetensors({ className, config, tensors, sideFiles: small, embedder }, quantization);
  return { plan, sizes: files.sortedSizes(), mended: files.mended };
}

async function refuseGguf(source: Source, engine = 'the engine'): Promise<void> {
  const names = source.gguf ? [source.gguf] : await listUnlessWeights(source);
  if (!names.some((name) => /\.gguf$/i.test(name)) || names.some((name) => name.endsWith('.safetensors'))) return;
  throw new Defect(
    `it is GGUF, and ${engine} is given only safetensors. Submit the original checkpoint, or choose a hardware class that runs llama.cpp.`,
  );
}
