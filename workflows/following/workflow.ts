import { activities } from '../support/activities.js';

/** A run for each look would bury the submissions in Temporal's UI. */
const RUN_SECONDS = 3600;

/** One run of a follow's Schedule. The source, the request and the token stay in the records. */
export function follow({ follow_id }: { follow_id: string }): Promise<void> {
  return activities('Submit each new checkpoint').lookForCheckpoints({ follow_id, seconds: RUN_SECONDS });
}
