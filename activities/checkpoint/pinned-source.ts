import { withModel } from '../../application/checkpoint/inspect.js';
import type { Inspection } from '../../domain/checkpoint/inspection.js';
import { quantizationOf } from '../../domain/artifact/quantization.js';
import { saved, type Submission } from '../../domain/submission/stored.js';
import type { Attempt } from '../support/attempt.js';
import { hubAccessOf } from './hub-access.js';
import type { Services } from '../support/services.js';

/** What this version makes of the revision that the submission has pinned. It refuses one that is gone or changed. */
export async function inspectPinned(
  services: Services,
  submission: Submission,
  { signal }: Attempt,
): Promise<Inspection> {
  const { source } = saved(submission, 'inspected');
  const options = { ...services.sources, token: services.openToken(await hubAccessOf(services, submission)), signal };
  return withModel(source, quantizationOf(submission), options, ({ inspection }) => Promise.resolve(inspection));
}
