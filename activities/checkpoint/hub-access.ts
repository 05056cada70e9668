import type { HubAccess } from '../../domain/artifact/convert-job.js';
import type { DryRunInput } from '../../domain/submission/run.js';
import type { Services } from '../support/services.js';

/** Each submission asks the Hub as itself. That is what keeps cached weights from those who cannot read their repo. */
export async function hubAccessOf({ records }: Services, { id, gate }: DryRunInput): Promise<HubAccess | undefined> {
  const sealed = id && (await records.hubTokens.of(id));
  if (sealed) return { sealed };
  return gate.shares_hf_token ? undefined : 'anonymous';
}
