/** The folders in which trainers save, and what a path says of its run. */

/** Trainer's `checkpoint-20`, ms-swift's `checkpoint-20-merged`, verl's `global_step_20`, torchtune's `epoch_2`. */
const NUMBERED = /^(checkpoint|ckpt|(?:global[-_])?step|epoch)[-_]?(\d{1,12})(?:[-_](?:merged|hf))?$/i;
const FINAL = /^(final([-_]merged)?([-_](checkpoint|model|adapter))?|merged([-_]model)?|lora[-_](model|adapter))$/i;
/** Copies of a checkpoint, or links to one. */
const PICKED = /^(best|last|latest)([-_](checkpoint|model))?$/i;
/** Names that many runs share. */
const COMMON =
  /^((q?lora[-_]|trainer[-_])?(out|outputs?)([-_]dir)?|results?|checkpoints?|ckpts?|tmp_trainer|q?lora|full|freeze)$/i;
/** LLaMA-Factory saves to `MODEL/METHOD/STAGE`. */
const METHOD_AND_STAGE = /^(q?lora|full|freeze)\/(pretrain|pt|sft|reward|rm|ppo|dpo|kto|orpo|simpo)$/;

/** Where a numbered folder keeps its model if not at its top, in order of preference. */
export const INNER_FOLDERS = ['actor/lora_adapter', 'actor/huggingface', 'lora_adapter', 'huggingface', 'merged'];
export const TRAINER_STATE_FILE = 'trainer_state.json';
export const TOKENIZER_FILES = [
  'tokenizer.json',
  'tokenizer_config.json',
  'tokenizer.model',
  'special_tokens_map.json',
  'added_tokens.json',
  'chat_template.jinja',
  'chat_template.json',
  'vocab.json',
  'vocab.txt',
  'merges.txt',
];

export interface Progress {
  unit: 'step' | 'epoch';
  count: number;
}

/** How far training had come, if the folder's own name says so. */
export function progressIn(name: string): Progress | undefined {
  const [, word, count] = NUMBERED.exec(name) ?? [];
  return word ? { unit: /epoch/i.test(word) ? 'epoch' : 'step', count: Number(count) } : undefined;
}

export function isFinalFolder(name: string): boolean {
  return FINAL.test(name);
}

/** Splits a model's path or prefix into its run's folder and its place in the run. Any other folder is its own run. */
export function placeInRun(path: string): { run: string; progress?: Progress } {
  const names = path.split('/');
  for (const inner of [[], ...INNER_FOLDERS.map((each) => each.split('/'))]) {
    const at = names.length - inner.length - 1;
    const progress = progressIn(names[at] ?? '');
    if (progress && inner.every((name, depth) => names[at + 1 + depth] === name)) {
      return { run: names.slice(0, at).join('/'), progress };
    }
  }
  const last = names.at(-1)!;
  return { run: FINAL.test(last) || PICKED.test(last) ? names.slice(0, -1).join('/') : path };
}

/** `tickets` for `/runs/tickets/checkpoint-20`, and `tickets-out` for `/tickets/out/final`. Empty at the root. */
export function runNameOf(path: string): string {
  const names = placeInRun(path)
    .run.split('/')
    .filter((name) => name !== '' && name !== '.');
  const saysLittle = (at: number): boolean =>
    [COMMON, NUMBERED, FINAL].some((pattern) => pattern.test(names[at]!)) ||
    METHOD_AND_STAGE.test(`${names[at - 1]}/${names[at]}`);
  let first = names.length - 1;
  while (first > 0 && saysLittle(first)) first--;
  return names.slice(first).join('-');
}

/** `{ step: '20' }` for a path that ends in `checkpoint-20`. */
export function progressLabelOf(path: string): Record<string, string> {
  const { progress } = placeInRun(path);
  return progress ? { [progress.unit]: String(progress.count) } : {};
}
