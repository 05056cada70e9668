import type { Records } from '../../adapters/records/index.js';
import type { Settings } from '../../adapters/settings/load.js';
import type { Caller } from '../../domain/access/keys.js';
import { labelOf } from '../../domain/checkpoint/source.js';
import type { SubmissionRequest } from '../../domain/submission/request.js';
import type { Gate } from '../../domain/submission/run.js';
import { Refusal } from '../../domain/support/errors.js';
import { uploadsIn } from '../../domain/upload/stored.js';

/** Whose uploads the caller may see and use. Undefined stands for everyone's. */
export function uploaderOf({ role, developer_uid }: Caller): string | undefined {
  return role === 'admin' ? undefined : developer_uid;
}

/** What a request may read: the operator's prefixes, and those of the caller's uploads that it names. */
export async function allowedSourcesOf(
  { records, settings }: { records: Records; settings: Settings },
  request: SubmissionRequest,
  caller: Caller,
): Promise<Gate['allowed_sources']> {
  const uploads = uploadsIn(request);
  for (const upload of uploads) {
    if (await records.uploads.isOwn(upload, uploaderOf(caller))) continue;
    // Another developer's gets the same answer as one that never was.
    throw new Refusal(`${caller.developer_uid} has no upload ${labelOf(upload)}. Submit the folder itself.`);
  }
  if (caller.role === 'admin') return null;
  return [...settings.allowed_sources, ...(settings.allows_uploads ? uploads.map(labelOf) : [])];
}
