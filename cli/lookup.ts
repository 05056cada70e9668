import { ApiError, type SlipwayClient, type SubmissionRecord } from '../client/api.js';
import type { Context } from './context.js';

const RECENT_SUBMISSIONS = 400;

/** The record, or an error that suggests the id that was probably meant. */
export async function lookUp({ slipway }: Context, client: SlipwayClient, id: string): Promise<SubmissionRecord> {
  try {
    return await client.get(id);
  } catch (error) {
    if (!(error instanceof ApiError) || error.status !== 404) throw error;
    const { closestTo } = await import('../domain/validate.js');
    const recent = await client.list({ limit: RECENT_SUBMISSIONS });
    const named = recent.find((each) => each.model_repo === id || each.model_name === id);
    const ids = recent.map((each) => each.submission_id);
    const closest = named?.submission_id ?? closestTo(id, ids);
    const hint = closest ? `Did you mean ${closest}?` : `\`${slipway} list\` shows the ids.`;
    throw new ApiError(error.status, error.code, `There is no submission ${id}. ${hint}`);
  }
}
