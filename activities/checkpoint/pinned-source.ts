import { withModel } from '../../application/checkpoint/inspect.js';
import type { Inspection } from '../../domain/checkpoint/inspection.js';
import { quantizationOf } from '../../domain/artifact/quantization.js';
import { saved, type Submission } from '../../domain/submission/stored.js';
import { READ_WEIGHTS_SECONDS, type Attempt } from '../support/attempt.js';
import { hubAccessOf } from './hub-access.js';
import type { Services } from '../support/services.js';

/** What this version makes of the revision that the submission has pinned. It refuses one that is gone or changed. */
export async function inspectPinned(services: Services, submission: Submission, attempt: Attempt): Promise<Inspection> {
  const { source } = saved(submission, 'inspected');
  const token = services.openToken(await hubAccessOf(services, submission));
  const options = { ...services.sources, token, signal: attempt.signal };
  const found = withModel(source, quantizationOf(submission), options, ({ inspection }) => Promise.resolve(inspection));
  return attempt.allow(READ_WEIGHTS_SECONDS, found);
}
