import { baseCacheOf } from '../../adapters/settings/base-cache.js';
import type { Hold } from '../../adapters/records/database/tables.js';
import { Outage, Refusal } from '../../domain/support/errors.js';
import type { NewEvent } from '../../domain/submission/events.js';
import type { Inspection } from '../../domain/checkpoint/inspection.js';
import type { ConvertSpec } from '../../domain/artifact/convert-job.js';
import type { ConversionInput, ConversionResult } from '../../domain/submission/run.js';
import { saved } from '../../domain/submission/stored.js';
import { conversionName } from '../../domain/support/temporal-names.js';
import type { Attempt } from '../support/attempt.js';
import { ownerOf, sharesProcessor, untilGranted } from '../capacity/claims.js';
import { isWorkload, releaseUses, removeHeld } from '../submission/clean-up.js';
import { hubAccessOf } from './hub-access.js';
import { followJob, ggmlLibrary } from '../workload/job.js';
import { info, warning } from '../support/log-lines.js';
import { submissionOf } from '../measurement/lifecycle.js';
import type { Services } from '../support/services.js';

export interface ConvertJob extends ConversionInput {
  lease: string;
}

const INSTALL_POLL_MS = 200;

/** Starts the job or re-attaches to it, and copies its lines to the log of every submission that waits for it. */
export async function runConvertJob(services: Services, job: ConvertJob, attempt: Attempt): Promise<ConversionResult> {
  try {
    if ((await run(services, job, attempt)) !== 'done') return { outcome: 'abandoned' };
    // A job that was killed just after its manifest has left its notes, or a rival's upload.
    if (await services.store.manifest(job.artifact)) await services.store.abort(job);
    return { outcome: 'converted' };
  } catch (error) {
    if (error instanceof Refusal) return { outcome: 'failed', reason: error.message, source: job.source };
    // The job has exited, and others may use the processor until the outage is over.
    if (error instanceof Outage) await services.records.holds.release(processorOf(job));
    throw error;
  }
}

export async function removeConvertJob(services: Services, job: ConvertJob): Promise<void> {
  const name = conversionName(job.artifact);
  await removeHeld(services, { kind: 'job', name, holder: name, lease: job.lease });
  await services.records.holds.release(processorOf(job));
}

export async function reportToHolders(
  services: Services,
  { artifact }: ConvertJob,
  { key, message }: { key: string; message: string },
): Promise<void> {
  await tellHolders(services, artifact, [warning('convert', key, message)]);
}

/** Returns how many submissions hold the artifact. */
async function tellHolders({ records }: Services, artifact: string, events: NewEvent[]): Promise<number> {
  const holds = await records.holds.find({ kind: 'artifact', name: artifact });
  for (const { holder } of holds) await records.events.append(holder, events);
  return holds.length;
}

async function run(services: Services, job: ConvertJob, attempt: Attempt): Promise<'done' | 'abandoned'> {
  const { records, store, settings } = services;
  const { artifact, lease, source, quantization } = job;
  const name = conversionName(artifact);
  const ref = { name, lease };

  // A conversion that was terminated in Temporal leaves its job running, and two must not write one artifact.
  const rivals = (await records.holds.find({ holder: name })).filter((hold) => hold.lease !== lease);
  // This attempt may itself belong to the terminated one.
  if (rivals.length > 0 && (await services.temporal.runningRunOf(name)) !== attempt.runId) return 'abandoned';
  for (const hold of rivals.filter(isWorkload)) await removeHeld(services, hold);
  await releaseUses(services, rivals);

  const [wanted] = await records.holds.find({ kind: 'artifact', name: artifact });
  if (!wanted) return 'abandoned';
  // Every holder has shown that it may read the source, and an adapter's base.
  const holder = await submissionOf(services, { submission_id: wanted.holder });
  const hub_access = await hubAccessOf(services, holder);
  const tell = async (events: NewEvent[]): Promise<boolean> => (await tellHolders(services, artifact, events)) > 0;
  if (sharesProcessor(services)) {
    if (!(await install(services, saved(holder, 'inspected').converter, tell, attempt))) return 'abandoned';
    const request = { stage: 'convert', purpose: 'deployment', needs: {}, processor: 'shared' } as const;
    await records.claims.request(processorOf(job), { ...ownerOf(holder), ...request });
    await untilGranted(services, processorOf(job), attempt);
  }

  await records.holds.take({ kind: 'job', holder: name, ...ref });
  const ggml_library = await ggmlLibrary(services);
  const base_cache = source.base && baseCacheOf(settings);
  const spec: ConvertSpec = {
    artifact,
    source,
    hub_access,
    base_cache,
    quantization,
    store: settings.store,
    ggml_library,
  };
  const isDone = async (): Promise<boolean> => (await store.manifest(artifact)) !== undefined;
  return followJob(services, { ref, owner: name, program: 'convert', spec, stage: 'convert', tell, isDone }, attempt);
}

/** It takes minutes, so it comes before the turn on the processor. Returns false if nobody waits for it any more. */
async function install(
  services: Services,
  converter: Inspection['converter'],
  tell: (events: NewEvent[]) => Promise<boolean>,
  attempt: Attempt,
): Promise<boolean> {
  const lines: NewEvent[] = [];
  const done = services.installFor(converter, (line) => lines.push(info('convert', `install:${line}`, line)));
  for (;;) {
    const isDone = await Promise.race([done.then(() => true), attempt.sleep(INSTALL_POLL_MS).then(() => false)]);
    const isWanted = await tell(lines.splice(0));
    if (isDone || !isWanted) return isWanted;
  }
}

function processorOf({ artifact, lease }: ConvertJob): Hold {
  return { kind: 'processor', name: 'convert', holder: conversionName(artifact), lease };
}
