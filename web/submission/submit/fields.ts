import type { HardwareChoice } from '../../../client/api.js';
import { PRESET_NAMES } from '../../../domain/inference/formatter.js';
import type { Fault } from '../../../domain/support/errors.js';
import type { FieldSpec } from '../../forms/field.js';
import type { Draft } from '../../forms/values.js';
import { titled } from '../../text.js';
import { CUSTOM, SCOPE, STOPS, TEMPLATES } from './draft.js';

export const ALL_CHECKPOINTS = 'Every checkpoint that is there now';
export const FOLLOW = 'Each new checkpoint, as it appears';

function quantizationsOf({ hardware, model_repo = '' }: Draft, classes: HardwareChoice[]): string[] {
  if (/\.gguf$/i.test(model_repo.trim())) return [];
  const chosen = classes.find(({ name, is_default }) =>
    hardware ? name.toLowerCase() === hardware.toLowerCase() : is_default,
  );
  return [...(chosen?.quantizations ?? []), 'auto'];
}

/** One that was chosen before the model or the class was changed. */
export function unfitQuantization(draft: Draft, classes: HardwareChoice[]): Fault[] {
  const offered = quantizationsOf(draft, classes);
  if (!draft.quantization || offered.includes(draft.quantization)) return [];
  const message =
    offered.length > 0
      ? `is not served by this hardware class, which takes ${offered.join(', ')}`
      : 'cannot be chosen for a ready GGUF file, which keeps its own';
  return [{ key: 'quantization', message }];
}

export function modelFields(draft: Draft, classes: HardwareChoice[]): FieldSpec[] {
  const quantizations = quantizationsOf(draft, classes);
  return [
    {
      key: 'model_repo',
      label: 'Model',
      hint: 'owner/name, s3://bucket/prefix or /on/the/server',
      isWide: true,
      isRequired: true,
    },
    { key: 'base_model', label: 'Base', hint: 'For an adapter: the one that it names', isWide: true },
    { key: SCOPE, label: 'What to submit', hint: 'One model', kind: [ALL_CHECKPOINTS, FOLLOW], isWide: true },
    { key: 'model_name', label: 'Name', hint: 'Its id' },
    { key: 'repo_name', label: 'Repo name', hint: 'For a folder or bucket' },
    { key: 'hardware', label: 'Hardware class', hint: 'The default', kind: classes.map(({ name }) => name) },
    {
      key: 'quantization',
      label: 'Quantization',
      hint: quantizations.length > 0 ? "The engine's default" : "The file's own",
      kind: quantizations,
    },
    { key: 'hf_token', label: 'Hub token', hint: 'For a private repo', kind: 'secret', isWide: true },
    { key: 'labels', label: 'Labels', hint: 'key=value, one on each line', kind: 'lines' },
    { key: 'evaluate_on', label: 'Evaluate it on', hint: 'Sets of examples, one on each line', kind: 'lines' },
    { key: 'evaluate_only', label: 'Deactivate it once it is profiled and scored', kind: 'switch', isWide: true },
    { key: 'skip_profile', label: 'Do not profile it', kind: 'switch' },
    { key: 'skip_scoring', label: 'Do not score it', kind: 'switch' },
  ];
}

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

export function samplingFields({ formatter }: Draft): FieldSpec[] {
  const stops = !formatter
    ? "None with the model's own template, else \\n"
    : formatter === 'chat_template'
      ? 'None'
      : '\\n';
  return [
    ...Object.entries(DEFAULTS).map(([name, value]): FieldSpec => ({
      key: `generation_params.${name}`,
      label: titled(name),
      hint: String(value),
      kind: 'number',
    })),
    { key: 'reward_model', label: 'Reward model', hint: "The operator's default" },
    {
      key: STOPS,
      label: 'Stopping words',
      hint: stops,
      help: 'One on each line. Write \\n for a line break.',
      kind: 'lines',
      isWide: true,
    },
    {
      key: 'reward_score',
      label: 'Reward score',
      help: 'For a reward model with several outputs: one of them, weights such as helpful=1, verbose=-1, or expected_bin.',
      isWide: true,
    },
  ];
}

export function promptFields({ formatter }: Draft): FieldSpec[] {
  const choice: FieldSpec = {
    key: 'formatter',
    label: 'Formatter',
    hint: "The model's own, else pygmalion",
    isWide: true,
    kind: ['chat_template', ...PRESET_NAMES, CUSTOM],
  };
  if (formatter !== CUSTOM) return [choice];
  return [
    choice,
    ...TEMPLATES.map((key): FieldSpec => ({
      key,
      label: titled(key.replace('formatter.', '')),
      kind: 'lines',
      isWide: true,
    })),
    { key: 'formatter.truncate_by_message', label: 'Truncate by whole messages', kind: 'switch', isWide: true },
  ];
}
