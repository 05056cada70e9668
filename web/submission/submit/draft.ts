import type { SubmissionInput } from '../../../client/api.js';
import { PRESET_NAMES, resolveFormatter } from '../../../domain/inference/formatter.js';
import type { RewardScore } from '../../../domain/inference/reward.js';
import { validate } from '../../../domain/parsing/validate.js';
import { submissionBody, type SubmissionRequest } from '../../../domain/submission/request.js';
import type { Fault } from '../../../domain/support/errors.js';
import { faultsOf } from '../../forms/faults.js';
import { escaped, linesIn, pairsIn, pairsText, unescaped, type Draft } from '../../forms/values.js';

/** The request that a resubmission begins from. */
export type Earlier = Partial<SubmissionRequest>;

export const CUSTOM = 'custom';
export const STOPS = 'generation_params.stopping_words';
export const TEMPLATES = ['memory', 'prompt', 'bot', 'user', 'response'].map((part) => `formatter.${part}_template`);
/** The form's own, and no part of the request. */
export const SCOPE = 'scope';

const READERS: Record<string, (text: string) => unknown> = {
  labels: (text) => pairsIn(text, 'labels'),
  evaluate_on: linesIn,
  [STOPS]: (text) => text.split('\n').filter(Boolean).map(unescaped),
  reward_score: (text) => {
    if (text.includes('=')) return { weights: pairsIn(text, 'reward_score') };
    return text.trim() === 'expected_bin' ? text : { label: text.trim() };
  },
};

export function rewardScoreText(rule: RewardScore): string {
  return typeof rule === 'string' ? rule : 'label' in rule ? rule.label : pairsText(rule.weights, ', ');
}

export function draftOf({
  labels = {},
  reward_score,
  evaluate_on = [],
  formatter,
  generation_params,
  ...rest
}: Earlier): Draft {
  const { stopping_words = [], ...sampling } = generation_params ?? {};
  const texts = (values: object, prefix = ''): Draft =>
    Object.fromEntries(
      Object.entries(values).map(([key, value]) => [prefix + key, value === false ? '' : String(value)]),
    );
  return {
    ...texts(rest),
    ...texts(sampling, 'generation_params.'),
    ...(typeof formatter === 'object'
      ? { ...texts(formatter, 'formatter.'), formatter: CUSTOM }
      : { formatter: formatter ?? '' }),
    [STOPS]: stopping_words.map(escaped).join('\n'),
    labels: pairsText(labels),
    evaluate_on: evaluate_on.map(({ on }) => on).join('\n'),
    reward_score: reward_score ? rewardScoreText(reward_score) : '',
  };
}

/** A field that is as `earlier` had it keeps that value exactly, even one that the form could not have made. */
export function requestOf(draft: Draft, earlier: Earlier): SubmissionInput {
  const initial = draftOf(earlier);
  const request: Record<string, unknown> = {
    model_repo: '',
    ...structuredClone(earlier),
    formatter: formatterOf(draft),
  };
  for (const [key, text] of Object.entries(draft)) {
    if (text === (initial[key] ?? '') || key === SCOPE || key.startsWith('formatter')) continue;
    const [outer = '', inner] = key.split('.');
    const value = (key === STOPS ? text : text.trim()) ? (READERS[key]?.(text) ?? text) : undefined;
    if (inner && value === undefined) delete (request[outer] as Record<string, unknown>)?.[inner];
    else request[outer] = inner ? { ...(request[outer] as object), [inner]: value } : value;
  }
  return request as SubmissionInput;
}

export function formatterOf(draft: Draft): unknown {
  if (draft.formatter !== CUSTOM) return draft.formatter || undefined;
  return {
    ...Object.fromEntries(TEMPLATES.map((key) => [key.replace('formatter.', ''), draft[key] ?? ''])),
    truncate_by_message: draft['formatter.truncate_by_message'] === 'true',
  };
}

/** Custom templates begin as the preset that was on show, unless the user has written some. */
export function templatesToEdit(draft: Draft): Draft {
  const ofPreset = (name: (typeof PRESET_NAMES)[number]): Draft =>
    draftOf({ formatter: resolveFormatter(name, false) });
  const isUntouched = [{}, ...PRESET_NAMES.map(ofPreset)].some((preset: Draft) =>
    TEMPLATES.every((key) => (draft[key] ?? '') === (preset[key] ?? '')),
  );
  const shown = ofPreset(PRESET_NAMES.find((name) => name === draft.formatter) ?? 'pygmalion');
  return isUntouched ? Object.fromEntries(Object.entries(shown).filter(([key]) => key.startsWith('formatter.'))) : {};
}

/** By the server's own rules. */
export function faultsIn(draft: Draft, earlier: Earlier): Fault[] {
  const unread = faultsOf(() => requestOf(draft, earlier));
  if (unread[0]) return [...unread, ...faultsIn({ ...draft, [unread[0].key]: '' }, earlier)];
  return faultsOf(() => validate(submissionBody, requestOf(draft, earlier), 'The submission'));
}
