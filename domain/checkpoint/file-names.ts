export const VOCABULARIES = [
  'tokenizer.json',
  'tokenizer.model',
  'vocab.json',
  'tokenizer.jsonl',
  'tekken.json',
  'rwkv_vocab_v20230424.txt',
];
/** With the weights, these are all that the converter gets to see. None is code or a pickle. */
export const SETTINGS_FILES = [
  ...VOCABULARIES,
  'merges.txt',
  'tokenizer_config.json',
  'special_tokens_map.json',
  'added_tokens.json',
  'generation_config.json',
  'chat_template.jinja',
  'chat_template.json',
];

export const MODULES_FILE = 'modules.json';
export const TRANSFORMER_FILE = 'sentence_bert_config.json';
export const PROMPTS_FILE = 'config_sentence_transformers.json';
export const VOCAB_FILE = 'vocab.txt';
