import type { LogLine } from '../adapters/runtime/runtime.js';
import { Outage, Refusal } from '../domain/errors.js';
import type { NewEvent } from '../domain/events.js';
import { jobLine, type ConvertSpec, type JobLine } from '../domain/job.js';
import { parseJson } from '../domain/json.js';
import type { ConversionInput, ConversionResult } from '../domain/run.js';
import { conversionName } from '../domain/temporal-names.js';
import type { Attempt } from './attempt.js';
import { removeHeld } from './clean-up.js';
import { info, warning } from './lines.js';
import { allowRestart } from './restarts.js';
import type { Services } from './services.js';

export interface ConvertJob extends ConversionInput {
  lease: string;
}

const POLL_MS = 50;
const SOURCE = 'convert';

/** Starts the job or re-attaches to it, and copies its lines to the log of every submission that waits for it. */
export async function runConvertJob(services: Services, job: ConvertJob, attempt: Attempt): Promise<ConversionResult> {
  try {
    return { outcome: await followJob(services, job, attempt) };
  } catch (error) {
    if (error instanceof Refusal) return { outcome: 'failed', reason: error.message, source: job.source };
    throw error;
  }
}

export function removeConvertJob(services: Services, { artifact, lease }: ConvertJob): Promise<void> {
  const name = conversionName(artifact);
  return removeHeld(services, { kind: 'job', name, holder: name, lease });
}

/** Returns how many submissions hold the artifact. */
export async function tellHolders({ records }: Services, artifact: string, events: NewEvent[]): Promise<number> {
  const holds = await records.holds.find({ kind: 'artifact', name: artifact });
  for (const { holder } of holds) await records.events.append(holder, events);
  return holds.length;
}

async function followJob(services: Services, job: ConvertJob, attempt: Attempt): Promise<'converted' | 'abandoned'> {
  const { records, runtime, store, settings } = services;
  const { artifact, lease, source, quantization } = job;
  const { ledger } = attempt;
  const name = conversionName(artifact);
  const ref = { name, lease };

  // A conversion that was terminated in Temporal leaves its job running, and two must not write one artifact.
  const rivals = (await records.holds.find({ kind: 'job', name })).filter((hold) => hold.lease !== lease);
  // This attempt may itself belong to the terminated one.
  if (rivals.length > 0 && (await services.temporal.runningRunOf(name)) !== attempt.runId) return 'abandoned';
  for (const hold of rivals) await removeHeld(services, hold);
  await records.holds.take({ kind: 'job', holder: name, ...ref });
  const { ggml_library } = await services.tools();
  const spec: ConvertSpec = { artifact, source, quantization, store: settings.store, ggml_library };
  const manifest = runtime.render({ kind: 'job', name, owner: name, program: 'convert', args: [JSON.stringify(spec)] });

  let after: string | undefined;
  const errors = new Map<string, Extract<JobLine, { type: 'error' }>>();
  for (;;) {
    // Observed first, so that the lines of a job that has exited are all there to read.
    const seen = await runtime.observe(ref);
    const lines = await runtime.logs(ref, { after });
    after = lines.at(-1)?.id ?? after;
    const events = lines.flatMap((line) => {
      const said = jobLine.safeParse(parseJson(line.text)).data;
      if (said?.type === 'error') errors.set(line.incarnation, said);
      if (said?.type === 'progress' && said.done > ledger.progress) {
        Object.assign(ledger, { progress: said.done, faults: 0, fault_seconds: 0, kills: 0 });
      }
      return eventsOf(line, said, lease);
    });
    if ((await tellHolders(services, artifact, events)) === 0) return 'abandoned';
    if (seen.state === 'running') await attempt.sleep(POLL_MS);
    if (seen.state === 'running' || lines.length > 0) continue;
    if (await store.manifest(artifact)) return 'converted';

    if (seen.state === 'exited') {
      const error = errors.get(seen.incarnation);
      if (error && !error.retryable) throw new Refusal(error.message);
      if (error && ledger.buried !== seen.incarnation) {
        ledger.buried = seen.incarnation;
        throw new Outage(error.message, { retryAfterSeconds: error.retry_after });
      }
      if (!error) {
        await allowRestart(runtime, ref, 'The convert job', seen, ledger);
        const again = `The convert job ${seen.how}. Starting it again, from its last finished part.`;
        await tellHolders(services, artifact, [warning(SOURCE, `${lease}:restart:${seen.incarnation}`, again)]);
      }
    }
    attempt.signal.throwIfAborted();
    await runtime.ensure(ref, manifest);
  }
}

function eventsOf({ id, text }: LogLine, said: JobLine | undefined, lease: string): NewEvent[] {
  const key = `${lease}:${id}`;
  if (said?.type === 'log') return [info(SOURCE, key, said.message)];
  if (said?.type !== 'progress') return said || !text ? [] : [warning(SOURCE, key, text.slice(0, 1000))];

  const { done, total, unit } = said;
  const amount = unit === 'bytes' ? `${megabytes(done)} of ${megabytes(total)} MB` : `${done} of ${total} ${unit}`;
  const message = `${Math.floor((100 * done) / (total || 1))}%, ${amount}`;
  return [{ type: 'progress', source: SOURCE, stage: 'convert', key, message, done, total, unit }];
}

function megabytes(bytes: number): string {
  return (bytes / 1e6).toFixed(1);
}
