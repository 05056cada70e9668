import { ApiError, type SlipwayClient, type SubmissionRecord } from '../../client/api.js';
import type { Context } from './context.js';

const RECENT_SUBMISSIONS = 400;

export function lookUp(context: Context, client: SlipwayClient, id: string): Promise<SubmissionRecord> {
  return withIdSuggestion(context, client, id, client.get(id));
}

/** If `call` finds no such submission, its error suggests the id that was probably meant. */
export async function withIdSuggestion<Result>(
  { slipway }: Context,
  client: SlipwayClient,
  id: string,
  call: Promise<Result>,
): Promise<Result> {
  try {
    return await call;
  } catch (error) {
    if (!(error instanceof ApiError) || error.status !== 404 || error.code === 'deleted') throw error;
    const { closestTo } = await import('../../domain/parsing/validate.js');
    // A key for inference may not list them.
    const recent = await client.list({ limit: RECENT_SUBMISSIONS }).catch(() => Promise.reject(error));
    const named = recent.find((each) => each.model_repo === id || each.model_name === id);
    const ids = recent.map((each) => each.submission_id);
    const closest = named?.submission_id ?? closestTo(id, ids);
    const hint = closest ? `Did you mean ${closest}?` : `\`${slipway} list\` shows the ids.`;
    throw new ApiError(error.status, error.code, `There is no submission ${id}. ${hint}`);
  }
}
