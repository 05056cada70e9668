import type { SubmissionInput } from '../../../client/api.js';
import { InvalidInput } from '../../../domain/support/errors.js';
import { parseJson } from '../../../domain/parsing/json.js';
import { submissionBody } from '../../../domain/submission/request.js';
import { validate } from '../../../domain/parsing/validate.js';
import { flattened } from '../../text.js';

/** The form's texts, by the dotted key of the request. An empty one is left to its default. */
export type Draft = Record<string, string>;

export const CUSTOM = 'custom';
export const TEMPLATES = ['memory', 'prompt', 'bot', 'user', 'response'].map((part) => `formatter.${part}_template`);
/** Typed as JSON, since spaces and line breaks matter in them. */
const AS_JSON = ['generation_params.stopping_words', 'reward_score'];

export function draftOf({ labels = {}, reward_score, ...request }: Record<string, unknown>): Draft {
  const texts = [...flattened(request), ['reward_score', reward_score] as const].map(([key, value]) => [
    key,
    typeof value === 'string' ? value : (JSON.stringify(value) ?? ''),
  ]);
  const pairs = Object.entries(labels as Draft).map(([key, value]) => `${key}=${value}`);
  const custom = typeof request.formatter === 'object' && { formatter: CUSTOM };
  return { ...(Object.fromEntries(texts) as Draft), labels: pairs.join('\n'), ...custom };
}

export function requestOf({ labels = '', formatter, ...draft }: Draft): SubmissionInput {
  const request: Record<string, unknown> = { model_repo: '' };
  for (const [key, text] of Object.entries(draft)) {
    if (!text.trim() || key.startsWith('formatter.')) continue;
    const [outer = '', inner] = key.split('.');
    const value = AS_JSON.includes(key) ? (parseJson(text) ?? text) : text;
    request[outer] = inner ? { ...(request[outer] as object), [inner]: value } : value;
  }
  const pairs = labels.split('\n').filter((line) => line.trim());
  if (pairs.length > 0)
    request.labels = Object.fromEntries(pairs.map((line) => line.split(/=(.*)/, 2).map((part) => part.trim())));
  if (formatter === CUSTOM) {
    const templates = TEMPLATES.map((key) => [key.replace('formatter.', ''), draft[key] ?? '']);
    request.formatter = {
      ...Object.fromEntries(templates),
      truncate_by_message: draft['formatter.truncate_by_message'] === 'true',
    };
  } else if (formatter) request.formatter = formatter;
  return request as SubmissionInput;
}

/** By the server's own rules. */
export function faultsOf(draft: Draft): InvalidInput['faults'] {
  if (draft.labels?.split('\n').some((line) => line.trim() && !line.includes('='))) {
    return [{ key: 'labels', message: 'needs key=value on each line' }, ...faultsOf({ ...draft, labels: '' })];
  }
  try {
    validate(submissionBody, requestOf(draft), 'The submission');
    return [];
  } catch (error) {
    if (error instanceof InvalidInput) return error.faults;
    throw error;
  }
}
