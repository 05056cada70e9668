import { ADDED_TOKENS_FILE } from '../../domain/checkpoint/tokenizer/added-tokens.js';
import { refuseOtherClass, refuseUnconvertible } from '../../domain/checkpoint/architectures/index.js';
import { Defect } from '../../domain/checkpoint/defect.js';
import { jsonIn } from '../../domain/checkpoint/tokenizer/settings.js';
import { planForVllm, vllmClassOf, type VllmPlan } from '../../domain/checkpoint/vllm/plan.js';
import { CONFIG_FILE, TOKENIZER_CONFIG_FILE, TOKENIZER_FILE } from '../../domain/artifact/manifest.js';
import type { SafetensorsQuantization } from '../../domain/artifact/quantization.js';
import { allInOrder, Files, listUnlessWeights, NO_TOKENIZER, USUAL_FILES } from './read.js';
import type { Source } from '../../adapters/source/source.js';

const SETTINGS_FILES = [...USUAL_FILES, ADDED_TOKENS_FILE, 'tokenizer.model'];

/** Plans a safetensors artifact. `sizes` are those of the files that it is made from. */
export async function readForVllm(
  source: Source,
  quantization: SafetensorsQuantization,
): Promise<{ plan: VllmPlan; sizes: Map<string, number>; mended: boolean }> {
  await refuseGguf(source);
  const files = new Files(source);
  const { auto_map: ownCode, ...config } = await files.config();
  refuseUnconvertible(config);
  const className = vllmClassOf(config);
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
  await files.loadTokenizer({ writes: !className.endsWith('Classification') }, config.model_type === 'bert');
  if (!small.has(TOKENIZER_FILE)) throw new Defect(NO_TOKENIZER);
  // The code that auto_map names stays behind, so the artifact must not ask for it.
  if (ownCode !== undefined) small.set(CONFIG_FILE, Buffer.from(JSON.stringify(config, null, 2)));

  const plan = planForVllm({ className, config, tensors, sideFiles: small }, quantization);
  return { plan, sizes: files.sortedSizes(), mended: files.mended };
}

async function refuseGguf(source: Source): Promise<void> {
  const names = source.gguf ? [source.gguf] : await listUnlessWeights(source);
  if (!names.some((name) => /\.gguf$/i.test(name)) || names.some((name) => name.endsWith('.safetensors'))) return;
  throw new Defect(
    'it is GGUF, and vLLM is given only safetensors. Submit the original checkpoint, or choose a hardware class that runs llama.cpp.',
  );
}
