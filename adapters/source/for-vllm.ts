import { refuseOtherClass, refuseUnconvertible } from '../../domain/checkpoint/architectures/index.js';
import { Defect, parseJsonObject, refuseLfsPointer, type JsonObject } from '../../domain/checkpoint/defect.js';
import { planForVllm, vllmClassOf, type VllmPlan } from '../../domain/checkpoint/vllm/plan.js';
import { ADDED_TOKENS_FILE } from '../../domain/checkpoint/wordpiece.js';
import { CONFIG_FILE, TOKENIZER_CONFIG_FILE, TOKENIZER_FILE } from '../../domain/manifest.js';
import type { SafetensorsQuantization } from '../../domain/quantization.js';
import { allInOrder, Files, NO_TOKENIZER } from './checkpoint.js';
import type { Source } from './source.js';

const SPECIAL_TOKENS_FILE = 'special_tokens_map.json';
const SETTINGS_FILES = [
  ...[TOKENIZER_FILE, TOKENIZER_CONFIG_FILE, SPECIAL_TOKENS_FILE, ADDED_TOKENS_FILE, 'tokenizer.model'],
  ...['generation_config.json', 'chat_template.jinja'],
];

/** Plans a safetensors artifact. `sizes` are those of the files that it is made from. */
export async function readForVllm(
  source: Source,
  quantization: SafetensorsQuantization,
): Promise<{ plan: VllmPlan; sizes: Map<string, number> }> {
  await refuseGguf(source);
  const files = new Files(source);
  const { auto_map: ownCode, ...config } = await files.config();
  refuseUnconvertible(config);
  const className = vllmClassOf(config);
  refuseOtherClass(ownCode, className);

  const [tensors, settings] = await allInOrder([files.tensors(), readSettings(files)]);
  const jsonOf = (file: string): JsonObject | undefined => {
    const bytes = settings.get(file);
    return bytes && parseJsonObject(file, bytes);
  };
  const [tokenizerConfig, specialTokensMap] = [jsonOf(TOKENIZER_CONFIG_FILE), jsonOf(SPECIAL_TOKENS_FILE)];
  if (tokenizerConfig?.auto_map) {
    throw new Defect(
      `${TOKENIZER_CONFIG_FILE} (auto_map) asks for the repo's own code, which Slipway never runs. ` +
        `If ${TOKENIZER_FILE} is the whole tokenizer, remove auto_map and set tokenizer_class to PreTrainedTokenizerFast.`,
    );
  }
  const tokenizer =
    settings.get(TOKENIZER_FILE) ??
    (config.model_type === 'bert' && (await files.wordPiece({ config, tokenizerConfig, specialTokensMap })));
  if (!tokenizer) throw new Defect(NO_TOKENIZER);
  settings.set(TOKENIZER_FILE, tokenizer);
  // The code that auto_map names stays behind, so the artifact must not ask for it.
  const original = (await files.bytes(CONFIG_FILE))!;
  settings.set(CONFIG_FILE, ownCode === undefined ? original : Buffer.from(JSON.stringify(config, null, 2)));

  const plan = planForVllm({ className, config, tensors, sideFiles: settings }, quantization);
  return { plan, sizes: files.sortedSizes() };
}

async function refuseGguf(source: Source): Promise<void> {
  const names = source.gguf ? [source.gguf] : ((await source.list()) ?? []);
  if (!names.some((name) => /\.gguf$/i.test(name)) || names.some((name) => name.endsWith('.safetensors'))) return;
  throw new Defect(
    'it is GGUF, and vLLM is given only safetensors. Submit the original checkpoint, or choose a hardware class that runs llama.cpp.',
  );
}

async function readSettings(files: Files): Promise<Map<string, Uint8Array>> {
  const contents = await allInOrder(SETTINGS_FILES.map((file) => files.bytes(file)));
  const found = new Map<string, Uint8Array>();
  for (const [index, file] of SETTINGS_FILES.entries()) {
    const bytes = contents[index];
    if (!bytes) continue;
    if (file.endsWith('.json')) parseJsonObject(file, bytes);
    else refuseLfsPointer(file, bytes);
    found.set(file, bytes);
  }
  return found;
}
