/* eslint-disable @typescript-eslint/no-explicit-any -- these helpers edit arbitrary JSON */
// The ways in which trainers, and their owners' editors, leave a tokenizer's files.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { TinyOptions } from '../../jobs/tiny-checkpoint/index.js';
import { CHAT_TEMPLATE } from '../../jobs/tiny-checkpoint/tokenizer.js';
import { editHeader, patchJson } from './checkpoints.js';

type Edit = (folder: string) => Promise<unknown>;
export interface Saving {
  options?: TinyOptions;
  edits: Edit[];
  /** Where transformers gives ids that the model lacks, or ends a prompt: the edits that say the same to it. */
  meant?: Edit[];
}

const START = '<|im_start|>';
const END = '<|im_end|>';
const flags = { single_word: false, lstrip: false, rstrip: false, normalized: false, special: true };

const settings = (patch: object | ((json: any) => object)) => (folder: string) =>
  patchJson(folder, 'tokenizer_config.json', patch);
const tokenizer = (patch: (json: any) => object) => (folder: string) => patchJson(folder, 'tokenizer.json', patch);
const file = (name: string, content: string | object) => (folder: string) =>
  writeFile(join(folder, name), typeof content === 'string' ? content : JSON.stringify(content));
const tokenizerIn = async (folder: string) => JSON.parse(await readFile(join(folder, 'tokenizer.json'), 'utf8'));
const endingWith = (text: string) => settings({ chat_template: CHAT_TEMPLATE + text });

/** As transformers 4 does. */
const listed =
  (changes: Record<string, object> = {}) =>
  async (folder: string) => {
    const entries = (await tokenizerIn(folder)).added_tokens.map(({ id, ...it }: any) => [
      id,
      { ...it, ...changes[it.content] },
    ]);
    await settings({ added_tokens_decoder: Object.fromEntries(entries) })(folder);
  };

/** Frees the last four embeddings. */
const roomy = tokenizer(({ model }) => {
  const size = Object.keys(model.vocab).length - 4;
  const vocab = Object.fromEntries(Object.entries<number>(model.vocab).filter(([, id]) => id < size));
  return {
    model: { ...model, vocab, merges: model.merges.filter((merge: string) => merge.replace(' ', '') in vocab) },
  };
});

const respelled = (names: Record<string, string>) =>
  tokenizer(({ added_tokens, model }) => ({
    added_tokens: added_tokens.map((it: any) => ({ ...it, content: names[it.content] ?? it.content })),
    model: {
      ...model,
      vocab: Object.fromEntries(Object.entries(model.vocab).map(([it, id]) => [names[it] ?? it, id])),
    },
  }));
const reserved = respelled({ [START]: '<|reserved_0|>', [END]: '<|reserved_1|>' });

const closing = tokenizer(({ post_processor }) => {
  const single = [
    ...(post_processor?.single ?? [{ Sequence: { id: 'A', type_id: 0 } }]),
    { SpecialToken: { id: END, type_id: 0 } },
  ];
  const special_tokens = { ...post_processor?.special_tokens, [END]: { id: END, ids: [2], tokens: [END] } };
  const pair = [...single, { Sequence: { id: 'B', type_id: 1 } }];
  return { post_processor: { type: 'TemplateProcessing', single, pair, special_tokens } };
});

const firstFree = async (folder: string) => Object.keys((await tokenizerIn(folder)).model.vocab).length;
const LINES =
  "{% for m in messages %}\n<|im_start|>{{ m.role }}\n{{ m.content + '\n' }}<|im_end|>\n{% endfor %}\n<|im_start|>assistant\n\n";
const pieces = { tokenizer: 'sentencepiece' } as const;
const llama = (more: object) => settings({ tokenizer_class: 'LlamaTokenizerFast', unk_token: null, ...more });

export const SAVINGS = {
  'chat_template.jinja from Windows': { edits: [file('chat_template.jinja', LINES.replaceAll('\n', '\r\n'))] },
  'a template with a byte order mark': { edits: [file('chat_template.jinja', `\ufeff{%- set a = 1 %}${LINES}`)] },
  'carriage returns in the settings': { edits: [settings({ chat_template: LINES.replaceAll('\n', '\r') })] },
  'a template that reads other roles': {
    edits: [
      settings({ bos_token: null, pad_token: START }),
      endingWith('{{ bos_token }}a{{ pad_token }}{{ unk_token }}'),
    ],
  },
  'reserved tokens renamed in the settings': { edits: [listed(), reserved], meant: [] },
  'the same, with embeddings to spare': { edits: [roomy, listed(), reserved] },
  'turn markers that only have a role': {
    edits: [
      tokenizer(({ added_tokens }) => ({ added_tokens: added_tokens.slice(0, 1) })),
      file('special_tokens_map.json', { additional_special_tokens: [START] }),
    ],
  },
  'tokens in added_tokens.json alone': {
    edits: [
      roomy,
      async (folder) => file('added_tokens.json', { '<tool>': await firstFree(folder) })(folder),
      endingWith('<tool>'),
    ],
  },
  'special_tokens_map.json against the settings': {
    edits: [
      file('special_tokens_map.json', { eos_token: { content: START, ...flags } }),
      endingWith('{{ eos_token }}'),
    ],
  },
  'older files that the listed tokens replace': {
    edits: [
      roomy,
      listed(),
      file('special_tokens_map.json', { eos_token: START }),
      async (folder) => file('added_tokens.json', { '<tool>': await firstFree(folder) })(folder),
      endingWith('{{ eos_token }}<tool>'),
    ],
  },
  'tokens that swallow white space': { edits: [listed({ [START]: { lstrip: true }, [END]: { rstrip: true } })] },
  add_eos_token: { edits: [closing, settings({ add_eos_token: true })], meant: [] },
  "Llama 2's class": { options: pieces, edits: [llama({ legacy: false })] },
  "Llama 2's class, with legacy": { options: pieces, edits: [llama({ legacy: true }), endingWith(`${END} the`)] },
  "Llama 2's class, with no space": { options: pieces, edits: [llama({ add_prefix_space: false })] },
  "GPT-2's class over other rules": {
    options: { tokenizer: 'llama3' },
    edits: [listed(), settings({ tokenizer_class: 'GPT2Tokenizer' })],
  },
  "Qwen's class over other rules": { edits: [settings({ tokenizer_class: 'Qwen2TokenizerFast' })] },
} satisfies Record<string, Saving>;

const spaceFirst = tokenizer(() => ({
  normalizer: null,
  pre_tokenizer: { type: 'Metaspace', replacement: '▁', prepend_scheme: 'first', split: false },
}));
const granite = (folder: string) => patchJson(folder, 'config.json', { model_type: 'granite' });

/** All that llama.cpp's converter has to be told, at once. */
export const EVERYTHING: Saving = {
  options: pieces,
  edits: [
    listed(),
    reserved,
    closing,
    settings({ add_eos_token: true }),
    spaceFirst,
    wrapped('_orig_mod.', 'FSDPGraniteForCausalLM'),
    granite,
  ],
  meant: [spaceFirst],
};

export function wrapped(prefix: string, className = 'LlamaForCausalLM', inner = ''): Edit {
  return async (folder) => {
    await patchJson(folder, 'config.json', { architectures: [className] });
    await editHeader(folder, (header) => {
      for (const name of Object.keys(header).filter((key) => key !== '__metadata__')) {
        const entry = header[name];
        delete header[name];
        header[prefix + name.replace(/layers\.\d+\./, `$&${inner}`)] = entry;
      }
    });
  };
}

export async function edited(folder: string, edits: Edit[]) {
  for (const edit of edits) await edit(folder);
  return folder;
}
