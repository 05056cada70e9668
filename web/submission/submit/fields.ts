import { QUANTIZATIONS } from '../../../domain/artifact/quantization.js';
import { CUSTOM, TEMPLATES } from './draft.js';
import { titled } from '../../text.js';

export interface FieldSpec {
  key: string;
  label: string;
  /** What an empty one means. */
  hint?: string;
  kind?: 'lines' | 'switch' | 'secret' | 'number' | readonly string[];
  isWide?: boolean;
}

export const MODEL_FIELDS: FieldSpec[] = [
  { key: 'model_repo', label: 'Model', hint: 'owner/name, s3://bucket/prefix or /on/the/server', isWide: true },
  { key: 'base_model', label: 'Base', hint: 'For an adapter: the one in its adapter_config.json', isWide: true },
  { key: 'model_name', label: 'Name', hint: 'Its id' },
  { key: 'repo_name', label: 'Repo name', hint: 'For a folder or bucket' },
  { key: 'quantization', label: 'Quantization', hint: "The engine's default", kind: QUANTIZATIONS },
  { key: 'hardware', label: 'Hardware class', hint: 'The default' },
  { key: 'hf_token', label: 'Hub token', hint: 'For a private repo', kind: 'secret' },
  { key: 'labels', label: 'Labels', hint: 'key=value, one on each line', kind: 'lines', isWide: true },
  { key: 'evaluate_only', label: 'Deactivate it once it is profiled and scored', kind: 'switch', isWide: true },
  { key: 'skip_profile', label: 'Do not profile it', kind: 'switch' },
  { key: 'skip_scoring', label: 'Do not score it', kind: 'switch' },
];

const DEFAULTS = {
  temperature: 1,
  top_p: 1,
  top_k: 40,
  min_p: 0,
  presence_penalty: 0,
  frequency_penalty: 0,
  max_input_tokens: 'No limit',
  max_output_tokens: 'No limit',
  best_of: 1,
};

export const SAMPLING_FIELDS: FieldSpec[] = [
  ...Object.entries(DEFAULTS).map(([name, value]): FieldSpec => ({
    key: `generation_params.${name}`,
    label: titled(name),
    hint: String(value),
    kind: 'number',
  })),
  { key: 'generation_params.stopping_words', label: 'Stopping words', hint: '["\\n", "User:"]' },
  { key: 'reward_model', label: 'Reward model', hint: 'default' },
  { key: 'reward_score', label: 'Reward score', hint: 'expected_bin' },
];

export const FORMATTER_FIELD: FieldSpec = {
  key: 'formatter',
  label: 'Formatter',
  hint: "The model's own, else pygmalion",
  isWide: true,
  kind: ['chat_template', 'pygmalion', 'vicuna', 'chatml', CUSTOM],
};

export const TEMPLATE_FIELDS: FieldSpec[] = [
  ...TEMPLATES.map((key): FieldSpec => ({
    key,
    label: titled(key.replace('formatter.', '')),
    kind: 'lines',
    isWide: true,
  })),
  { key: 'formatter.truncate_by_message', label: 'Truncate by whole messages', kind: 'switch', isWide: true },
];
