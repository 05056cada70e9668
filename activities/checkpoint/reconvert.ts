import { damageIn, isDamaged } from '../../adapters/store/damaged.js';
import { checkArtifact } from '../../adapters/store/fetch.js';
import { messageOf, Outage, Refusal } from '../../domain/support/errors.js';
import { quantizationOf } from '../../domain/artifact/quantization.js';
import type { ServedByStart } from '../../domain/workload/served-by.js';
import { saved, type Submission } from '../../domain/submission/stored.js';
import { submissionOfHolder } from '../../domain/support/temporal-names.js';
import { READ_WEIGHTS_SECONDS, type Attempt } from '../support/attempt.js';
import { warning } from '../support/log-lines.js';
import { inspectPinned } from './pinned-source.js';
import { bringUp, type ServicePhase } from '../workload/service.js';
import type { Services } from '../support/services.js';

/** A refusal that has cost a whole conversion. */
export class ReconversionFailed extends Refusal {}

/** Converts a damaged artifact again. Not for a caller that has the processor, which the conversion would wait for. */
export async function bringUpOrReconvert(
  services: Services,
  submission: Submission,
  at: ServicePhase,
  attempt: Attempt,
): Promise<ServedByStart> {
  try {
    return await bringUp(services, submission, at, attempt);
  } catch (error) {
    const damage = error instanceof Refusal && damageIn(error.message, saved(submission, 'artifact_uri'));
    if (!damage) throw error;
    await reconvert(services, submission, at, damage, attempt);
    Object.assign(attempt.details, { crashes: 0, waited_seconds: 0 });
    return bringUp(services, submission, at, attempt);
  }
}

/** An engine that maps the file serves whatever is in it now. Each one's own workflow starts it again. */
export async function killReaders({ records, runtime }: Services, artifact: string): Promise<void> {
  const holders = new Set((await records.holds.find({ kind: 'artifact', name: artifact })).map(({ holder }) => holder));
  for (const service of await records.holds.find({ kind: 'service' })) {
    const id = submissionOfHolder(service.holder);
    const process = holders.has(id) && runtime.process?.(service);
    if (!process) continue;
    await process.kill();
    const message = `${service.name} was stopped, because its artifact is damaged`;
    await records.events.append(id, [warning('engine', `reads-damage:${process.incarnation}`, message)]);
  }
}

async function reconvert(
  services: Services,
  submission: Submission,
  at: ServicePhase,
  damage: string,
  attempt: Attempt,
): Promise<void> {
  const { records, store, temporal } = services;
  const { artifact, source } = saved(submission, 'inspected');
  const cannot = (why: string): string => `${damage} It cannot be converted again: ${why}`;

  // First, so that what cannot be replaced stays for its owner to mend.
  await refuseLostSource(services, submission, attempt).catch((error: unknown) => {
    const why = cannot(messageOf(error));
    throw error instanceof Refusal ? new Refusal(why) : new Outage(why, { cause: error });
  });
  const message = `${damage} It is being converted again.`;
  const health = submission.status === 'deployed' ? { health_reason: message } : {};
  await records.phases.save(at, health, [warning('engine', `remake:${attempt.callId}`, message)]);

  // Another holder may have begun to make it again, or have finished.
  const mustGo = async (): Promise<boolean> => {
    if (!(await store.manifest(artifact))) return false;
    const check = attempt.allow(READ_WEIGHTS_SECONDS, checkArtifact(store, artifact, attempt.signal));
    if (!(await isDamaged(check))) return false;
    if (!store.readModel) await killReaders(services, artifact);
    return true;
  };
  // Reading all of it takes long, so the verdict is kept. A worker that was frozen meanwhile must look again.
  let isDue = false;
  let stalls = -1;
  await store.remove(artifact, async () => {
    while (stalls !== attempt.stalls()) {
      stalls = attempt.stalls();
      isDue = await mustGo();
    }
    return isDue;
  });
  if (await store.manifest(artifact)) return;

  const input = { artifact, source, quantization: quantizationOf(submission) };
  const result = await attempt.waitFor(temporal.convert(input, attempt.signal));
  if (result.outcome === 'failed') throw new ReconversionFailed(cannot(result.reason));
  if (!(await store.manifest(artifact))) throw new Outage(cannot('The conversion was stopped before it finished'));
}

async function refuseLostSource(services: Services, submission: Submission, attempt: Attempt): Promise<void> {
  if ((await inspectPinned(services, submission, attempt)).artifact === saved(submission, 'inspected').artifact) return;
  throw new Refusal('Another version of Slipway made it. Resubmit the model.');
}
