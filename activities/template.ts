import { checkLengths } from '../domain/latency.js';
import type { Phase } from '../domain/run.js';
import { saved, type Inspected, type Submission } from '../domain/stored-submission.js';
import type { Manifest } from '../domain/workload.js';
import type { Services } from './services.js';

/** Renders the service's manifest, and keeps it with the record. */
export async function template(services: Services, at: Phase): Promise<void> {
  const { phases } = services.records;
  const submission = await phases.beginStage(at, 'template');
  const manifest = manifestOf(services, submission, saved(submission, 'inspected'), saved(submission, 'artifact_uri'));
  await phases.endStage(at, 'template', 'done', { manifest });
}

export function manifestOf(
  { runtime, engine }: Services,
  { id, service_name, gate }: Pick<Submission, 'id' | 'service_name' | 'gate'>,
  inspected: Inspected,
  artifact_uri: string,
): Manifest {
  const { context_tokens } = checkLengths(gate.latency_check, inspected);
  const pooling = inspected.model.scoring?.pooling;
  return runtime.render(engine.serviceSpec({ name: service_name, owner: id, artifact_uri, context_tokens, pooling }));
}
