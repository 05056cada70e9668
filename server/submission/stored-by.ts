import type { Caller } from '../../domain/access/keys.js';
import { quantizationOf } from '../../domain/artifact/quantization.js';
import { withChoice } from '../../domain/submission/chosen-models.js';
import type { DryRunInput } from '../../domain/submission/run.js';
import { parseSourceRef } from '../../domain/checkpoint/source.js';
import { isOpen } from '../../domain/submission/status.js';
import type { Submission } from '../../domain/submission/stored.js';
import type { Context } from '../support/context.js';

/**
 * The submission whose artifact a resubmission may use if its source is gone. A source that is gone cannot show who may
 * read it, so this gives nobody weights that they have not submitted themselves.
 */
export async function storedBy(
  { records }: Context,
  resubmitted: Submission,
  candidate: DryRunInput,
  { role, developer_uid }: Caller,
): Promise<string | undefined> {
  // One that has not come through `inspect` knows no artifact, but the version before it may.
  const { inspected, gate } = resubmitted;
  const earlier = !inspected && gate.stored_by ? await records.submissions.get(gate.stored_by) : resubmitted;
  if (!earlier || withChoice(earlier).model_repo !== candidate.request.model_repo) return undefined;
  if (earlier.request.base_model !== candidate.request.base_model) return undefined;
  if (
    earlier.engine !== candidate.gate.hardware.engine ||
    quantizationOf(earlier) !== quantizationOf({ ...candidate, inspected: earlier.inspected })
  )
    return undefined;

  // Until it is inspected, any source may turn out to be an adapter with its base on the Hub.
  const hasBaseOnHub = !earlier.inspected || earlier.inspected.source.base?.ref.type === 'hub';
  const isHub = parseSourceRef(candidate.request.model_repo).type === 'hub' || hasBaseOnHub;
  // The Hub answers alike for a repo that is deleted and one that is private, so a token must always be brought again.
  if (isHub && (await records.hubTokens.of(earlier.id))) return undefined;
  if (role === 'admin') return earlier.id;
  if (earlier.developer_uid !== developer_uid || earlier.gate.allowed_sources === null) return undefined;
  // Whether it had a token is known only while it is open.
  const hadNoMoreRights = isOpen(earlier.status) && (candidate.gate.shares_hf_token || !earlier.gate.shares_hf_token);
  return !isHub || hadNoMoreRights ? earlier.id : undefined;
}
