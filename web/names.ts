import { ApiError, type SubmissionRecord } from '../client/api.js';
import { api } from './api.js';
import { faultAt } from './forms/faults.js';

/** The submissions that an id, alias, name or repo stands for, which may be none. */
export async function submissionsNamed(name: string): Promise<SubmissionRecord[]> {
  try {
    return (await api.named(name)).submissions;
  } catch (error) {
    if (error instanceof ApiError && error.code === 'not_found') return [];
    throw error;
  }
}

export function whyNotOne(name: string, found: SubmissionRecord[]): string | undefined {
  if (found.length === 0) return `No submission has the id, alias, name or repo “${name}”.`;
  const ids = found.slice(0, 8).map(({ submission_id }) => submission_id);
  return found.length > 1
    ? `“${name}” stands for several. Give one of their ids, such as ${ids.join(', ')}.`
    : undefined;
}

/** For a form. It never chooses among several. */
export async function idNamed(name: string | undefined, field: string): Promise<string> {
  const found = await submissionsNamed(name!.trim());
  const why = whyNotOne(name!.trim(), found);
  if (why) throw faultAt(field, why);
  return found[0]!.submission_id;
}

export const MODEL_HINT = 'An id, alias, name or repo';
