import type { HubAccess } from '../../domain/artifact/convert-job.js';
import type { DryRunInput, Gate } from '../../domain/submission/run.js';
import type { Services } from '../support/services.js';

/** Each submission asks the Hub as itself. That is what keeps cached weights from those who cannot read their repo. */
export async function hubAccessOf({ records }: Services, { id, gate }: DryRunInput): Promise<HubAccess | undefined> {
  return hubAccessWith(id && (await records.hubTokens.of(id)), gate);
}

export function hubAccessWith(sealed: string | null | undefined, gate: Gate): HubAccess | undefined {
  if (sealed) return { sealed };
  return gate.shares_hf_token ? undefined : 'anonymous';
}
