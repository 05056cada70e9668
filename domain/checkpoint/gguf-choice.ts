import { Defect, quoted } from './defect.js';
import { GGUF_QUANTIZATIONS, type GgufQuantization } from '../artifact/quantization.js';

/** Projectors, importance matrices, adapters, draft heads and macOS's shadow files. */
const NOT_A_MODEL = /^\.|mmproj|^(mtp|draft)[-_.]|(^|[-_.])(imatrix|lora|adapter)\.gguf$/i;
const PIECE = /-\d{5}-of-\d{5}\.gguf$/i;
const LABEL = /(?<![a-z\d])(?:ud-)?(?:[it]?q\d(?:_(?:\d|k|[sml]|x{1,2}[sl]|nl))+|bf16|fp?16|fp?32|mxfp4)(?![a-z\d])/gi;
const BY_HAND = 'download the file that you want, and submit its path';

/** The GGUF file to take from a repo or folder. Undefined if it has none, or has safetensors to convert. */
export function chooseGguf(files: string[], quantization: GgufQuantization): string | undefined {
  if (files.some((file) => file.endsWith('.safetensors'))) return undefined;
  const models = files.filter((file) => /\.gguf$/i.test(file) && !NOT_A_MODEL.test(file)).sort();
  if (models.length === 0) return undefined;
  if (models.length === 1 && labelOf(models[0]!) === undefined) return models[0];

  const matching = models.filter((file) => labelOf(file) === quantization);
  const whole = matching.filter((file) => !PIECE.test(file));
  if (whole.length === 1) return whole[0];
  if (whole.length > 1) {
    throw new Defect(
      `it has several ${quantization} files: ${whole.slice(0, 8).map(quoted).join(', ')}. Choose one: ${BY_HAND}.`,
    );
  }
  if (matching.length > 0) {
    throw new Defect(
      `its ${quantization} model is split into pieces, such as ${quoted(matching[0])}. ` +
        'Join them with `llama-gguf-split --merge`, and submit the result.',
    );
  }
  const labels = [...new Set(models.map((file) => labelOf(file) ?? quoted(file)))].slice(0, 40);
  const usable = GGUF_QUANTIZATIONS.filter((each) => labels.includes(each));
  const advice = usable.length > 0 ? `Set the quantization to ${usable.join(' or ')}, or` : 'To use one,';
  throw new Defect(`it has no ${quantization} file, only ${labels.join(', ')}. ${advice} ${BY_HAND}.`);
}

/** The last one counts, as in `model-bf16.Q4_K_M.gguf`. */
function labelOf(file: string): string | undefined {
  return file.match(LABEL)?.at(-1)?.toLowerCase().replace(/^fp/, 'f');
}
