import { Defect, quoted } from './defect.js';
import { PIECE_SUFFIX } from './source.js';
import { GGUF_QUANTIZATIONS, type GgufQuantization } from '../artifact/quantization.js';

/** Projectors, importance matrices, adapters, draft heads and macOS's shadow files. */
const NOT_A_MODEL = /^\.|mmproj|^(mtp|draft)[-_.]|(^|[-_.])(imatrix|lora|adapter)\.gguf$/i;
const LABEL = /(?<![a-z\d])(?:ud-)?(?:[it]?q\d(?:_(?:\d|k|[sml]|x{1,2}[sl]|nl))+|bf16|fp?16|fp?32|mxfp4)(?![a-z\d])/gi;
const BY_HAND = 'download the file that you want, and submit its path';
const MAX_LABELS = 40;

export function isGguf(file: string): boolean {
  return /\.gguf$/i.test(file);
}

/**
 * The GGUF file to take from a repo or folder, or a piece of the split one. Undefined if it has none, or has safetensors
 * to convert.
 */
export function chooseGguf(files: string[], quantization: GgufQuantization): string | undefined {
  const models = modelsIn(files);
  if (hasSafetensors(files) || models.length === 0) return undefined;
  const matching = matchesIn(models, quantization);
  const whole = matching.filter((file) => !PIECE_SUFFIX.test(file));
  const best = whole.length > 0 ? whole : matching;
  if (best.length === 1) return best[0];
  if (best.length > 1) {
    throw new Defect(
      `it has several ${quantization} files: ${best.slice(0, 8).map(quoted).join(', ')}. Choose one: ${BY_HAND}.`,
    );
  }
  const labels = [...new Set(models.map((file) => labelOf(file) ?? quoted(file)))].slice(0, MAX_LABELS);
  const usable = GGUF_QUANTIZATIONS.filter((each) => labels.includes(each));
  const advice = usable.length > 0 ? `Set the quantization to ${usable.join(' or ')}, or` : 'To use one,';
  throw new Defect(`it has no ${quantization} file, only ${labels.join(', ')}. ${advice} ${BY_HAND}.`);
}

/**
 * Which of the top folder's names may be subfolders with the GGUF file in them. If none has this quantization in its
 * name, they are those with any, so that a refusal can say what there is.
 */
export function foldersToSearch(top: string[], quantization?: GgufQuantization): string[] {
  if (hasSafetensors(top) || matchesIn(modelsIn(top), quantization).length > 0) return [];
  const labelled = top.filter((name) => !isGguf(name) && !name.startsWith('.') && labelOf(name) !== undefined);
  const matching = labelled.filter((name) => labelOf(name) === quantization);
  return (matching.length > 0 ? matching : labelled).slice(0, MAX_LABELS);
}

function hasSafetensors(files: string[]): boolean {
  return files.some((file) => file.endsWith('.safetensors'));
}

/** A split model counts once, by the first of its pieces that is there. */
function modelsIn(files: string[]): string[] {
  const models = new Map<string, string>();
  for (const file of files.filter(isGguf).sort()) {
    const model = file.replace(PIECE_SUFFIX, '-of-$2');
    if (!models.has(model) && !NOT_A_MODEL.test(file.split('/').at(-1)!)) models.set(model, file);
  }
  return [...models.values()];
}

function matchesIn(models: string[], quantization: GgufQuantization | undefined): string[] {
  if (models.length === 1 && labelOf(models[0]!) === undefined) return models;
  return models.filter((file) => labelOf(file) === quantization);
}

/** The last one counts, as in `model-bf16.Q4_K_M.gguf`. */
function labelOf(file: string): string | undefined {
  return file.match(LABEL)?.at(-1)?.toLowerCase().replace(/^fp/, 'f');
}
