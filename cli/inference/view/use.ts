import type { SubmissionRecord } from '../../../client/api.js';

/** How to try a deployed model, and what that does. `slipway` is how the user runs this program. */
export function useOf({ kind }: SubmissionRecord, id: string, slipway: string): { does: string; how: string } {
  if (kind === 'embedding')
    return { does: 'Embed a text', how: `POST /v1/embeddings {"model": "${id}", "input": TEXT}` };
  if (kind === 'reward' || kind === 'classifier') return { does: 'Score a text', how: `${slipway} predict ${id} TEXT` };
  return { does: 'Talk to it', how: `${slipway} chat ${id}` };
}
