import { CONFIG_FILE } from '../artifact/manifest.js';
import { ADAPTER_CONFIG_FILE } from './adapter/files.js';
import { MODULES_FILE, PROMPTS_FILE, SETTINGS_FILES, TRANSFORMER_FILE, VOCAB_FILE } from './file-names.js';

const SMALL_FILES = [
  CONFIG_FILE,
  ADAPTER_CONFIG_FILE,
  VOCAB_FILE,
  MODULES_FILE,
  PROMPTS_FILE,
  TRANSFORMER_FILE,
  ...SETTINGS_FILES,
];
const SAFETENSORS = /^[^/.][^/]*\.safetensors(\.index\.json)?$/;
const GGUF = /^[^/.][^/]*\.gguf$/i;
const POOLING = /^\d+_Pooling\/config\.json$/;

/** Which of a folder's paths a conversion may read, told by their names alone. None if it has no weights. */
export function neededAmong(paths: string[]): string[] {
  if (!paths.some((path) => SAFETENSORS.test(path))) return paths.filter((path) => GGUF.test(path));
  return paths.filter((path) => SMALL_FILES.includes(path) || SAFETENSORS.test(path) || POOLING.test(path));
}
