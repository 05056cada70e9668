import { checkLengths } from '../domain/latency.js';
import type { Phase } from '../domain/run.js';
import { saved } from '../domain/stored-submission.js';
import type { Services } from './services.js';

/** Renders the service's manifest, and keeps it with the record. */
export async function template({ records, runtime, engine }: Services, at: Phase): Promise<void> {
  const submission = await records.phases.beginStage(at, 'template');
  const spec = engine.serviceSpec({
    name: submission.service_name,
    owner: submission.id,
    artifact_uri: saved(submission, 'artifact_uri'),
    context_tokens: checkLengths(submission.gate.latency_check, saved(submission, 'inspected')).context_tokens,
  });
  await records.phases.endStage(at, 'template', 'done', { manifest: runtime.render(spec) });
}
