import { containerMemory } from '../../domain/capacity/hardware.js';
import { checkLengths } from '../../domain/latency/rounds.js';
import type { Phase } from '../../domain/submission/run.js';
import { saved, type Submission } from '../../domain/submission/stored.js';
import type { Manifest } from '../../domain/workload/spec.js';
import { sharesMachine } from '../../domain/workload/runtimes.js';
import type { Services } from '../support/services.js';

type Subject = Pick<Submission, 'id' | 'service_name' | 'gate' | 'replicas' | 'inspected' | 'artifact_uri'>;

/** Renders the service's manifest, and keeps it with the record. */
export async function template(services: Services, at: Phase): Promise<void> {
  const { phases } = services.records;
  const submission = await phases.beginStage(at, 'template');
  await phases.endStage(at, 'template', 'done', { manifest: manifestOf(services, submission) });
}

export function manifestOf({ runtime, engines, settings }: Services, subject: Subject): Manifest {
  const { id, service_name, gate, replicas } = subject;
  const { hardware } = gate;
  const inspected = saved(subject, 'inspected');
  // In a container, an engine would take a thread for each of the node's cores.
  const ownCores = sharesMachine(settings) ? undefined : Math.max(1, Math.floor(hardware.cpu));
  const spec = engines[inspected.engine].serviceSpec({
    name: service_name,
    owner: id,
    artifact_uri: saved(subject, 'artifact_uri'),
    context_tokens: Math.max(
      checkLengths(gate.latency_check, inspected).context_tokens,
      inspected.lengths?.context ?? 0,
    ),
    pooling: inspected.model.scoring?.pooling,
    embeds: inspected.model.kind === 'embedding',
    chat_template: inspected.formatter === 'chat_template' ? inspected.model.chat_template : null,
    text_rules: inspected.model.text_rules,
    slots: inspected.slots,
    prompt_cache_bytes: inspected.memory.prompt_cache,
    ...(sharesMachine(settings) && {
      shared_memory: { cache: inspected.memory.cache, bytes_per_token: inspected.model.cache_bytes_per_token },
    }),
    threads: settings.engine.threads ?? ownCores,
    hardware,
  });
  return runtime.render({
    ...spec,
    env: { ...spec.env, ...hardware.env },
    placement: { hardware, replicas, memory: containerMemory(hardware, inspected.memory) },
  });
}
