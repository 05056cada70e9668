import type { LogLine } from '../../adapters/runtime/runtime.js';
import { Outage, Refusal } from '../../domain/support/errors.js';
import type { NewEvent } from '../../domain/submission/events.js';
import { jobLine, type JobLine } from '../../domain/artifact/convert-job.js';
import { parseJson } from '../../domain/parsing/json.js';
import type { Stage } from '../../domain/submission/status.js';
import type { JobSpec, WorkloadRef } from '../../domain/workload/spec.js';
import { sharesMachine } from '../../domain/workload/runtimes.js';
import type { Attempt } from '../support/attempt.js';
import { info, warning } from '../support/log-lines.js';
import { ObstacleWatch } from './obstacles.js';
import { allowRestart } from './restarts.js';
import type { Services } from '../support/services.js';

/** A job that its caller already holds, and must remove. */
export interface Job {
  ref: WorkloadRef;
  owner: string;
  program: JobSpec['program'];
  spec: object;
  stage: Stage;
  /** Passes its lines on. Returns false if nobody waits for it any more. */
  tell: (events: NewEvent[]) => Promise<boolean>;
  /** For a job whose result is small enough to print. */
  onResult?: (result: unknown) => void;
  /** Whether its result is in the store, or has been printed. */
  isDone: () => Promise<boolean>;
}

const POLL_MS = 50;
/** A job's own steps print their progress. This is for the longest step of another program's, on a huge model. */
const LONGEST_SILENCE_HOURS = 6;

/** Starts a job or re-attaches to it, and follows it to its end. Its own refusal or outage is thrown as such. */
export async function followJob(services: Services, job: Job, attempt: Attempt): Promise<'done' | 'abandoned'> {
  const { runtime, settings } = services;
  const { ref, owner, program, stage } = job;
  const { details } = attempt;
  const manifest = runtime.render({ kind: 'job', name: ref.name, owner, program, args: [JSON.stringify(job.spec)] });
  const what = `The ${program} job`;

  const warn = (key: string, message: string): Promise<boolean> => job.tell([warning(stage, key, message)]);
  const obstacles = new ObstacleWatch(services, { ref, stage, what, warn });
  let waitingSince = attempt.seconds() - details.waited_seconds;

  let after: string | undefined;
  let silentSince = attempt.seconds();
  const errors = new Map<string, Extract<JobLine, { type: 'error' }>>();
  for (;;) {
    // Observed first, so that the lines of a job that has exited are all there to read.
    const seen = await runtime.observe(ref);
    const lines = await runtime.logs(ref, { after });
    after = lines.at(-1)?.id ?? after;
    const events = lines.flatMap((line) => {
      const said = jobLine.safeParse(parseJson(line.text)).data;
      if (said?.type === 'error') errors.set(line.incarnation, said);
      if (said?.type === 'result') job.onResult?.(said.result);
      if (said?.type === 'progress' && said.done > details.progress) {
        Object.assign(details, { progress: said.done, faults: 0, fault_seconds: 0, kills: 0 });
      }
      return eventsOf(line, said, job);
    });
    if (!(await job.tell(events))) return 'abandoned';
    await obstacles.note(seen);
    if (seen.state !== 'waiting' || !seen.obstacle) await obstacles.show(undefined);
    if (seen.state === 'running') waitingSince = attempt.seconds();
    details.waited_seconds = attempt.seconds() - waitingSince;
    if (seen.state === 'waiting' && details.waited_seconds > settings.deploy.timeout) {
      const late = `${what} did not start within ${settings.deploy.timeout} s (deploy.timeout).`;
      throw new Refusal(`${late} ${obstacles.lastWord ?? ''}`.trim());
    }
    if (seen.state !== 'running' || lines.length > 0) silentSince = attempt.seconds();
    if (attempt.seconds() - silentSince > LONGEST_SILENCE_HOURS * 3600) {
      throw new Refusal(`${what} printed nothing for ${LONGEST_SILENCE_HOURS} hours, so it counts as hung.`);
    }
    const isUnderWay = seen.state === 'running' || seen.state === 'waiting';
    if (isUnderWay) await attempt.sleep(seen.state === 'waiting' && seen.obstacle ? 10 * POLL_MS : POLL_MS);
    if (isUnderWay || lines.length > 0) continue;
    if (await job.isDone()) return 'done';

    if (seen.state === 'exited') {
      const error = errors.get(seen.incarnation);
      const exit = { ...seen, incarnation: `${program} ${seen.incarnation}` };
      if (error && !error.retryable) throw new Refusal(error.message);
      if (error && details.last_handled_exit !== exit.incarnation) {
        details.last_handled_exit = exit.incarnation;
        throw new Outage(error.message, { retryAfterSeconds: error.retry_after });
      }
      if (!error) {
        await allowRestart(runtime, ref, what, exit, details);
        await warn(`${ref.lease}:restart:${seen.incarnation}`, `${what} ${seen.how}. Starting it again.`);
      }
    }
    attempt.signal.throwIfAborted();
    await runtime.ensure(ref, manifest);
  }
}

function eventsOf({ id, text }: LogLine, said: JobLine | undefined, { ref, stage }: Job): NewEvent[] {
  const key = `${ref.lease}:${id}`;
  if (said?.type === 'log') return [info(stage, key, said.message)];
  if (said?.type !== 'progress') return said || !text ? [] : [warning(stage, key, text.slice(0, 1000))];

  const { done, total, unit } = said;
  const amount = unit === 'bytes' ? `${megabytes(done)} of ${megabytes(total)} MB` : `${done} of ${total} ${unit}`;
  const message = `${Math.floor((100 * done) / (total || 1))}%, ${amount}`;
  return [{ type: 'progress', source: stage, stage, key, message, done, total, unit }];
}

function megabytes(bytes: number): string {
  return (bytes / 1e6).toFixed(1);
}

/** For a job's spec. A job in a cluster finds its image's own. */
export async function ggmlLibrary({ settings, tools }: Services): Promise<string | undefined> {
  return sharesMachine(settings) ? (await tools()).ggml_library : undefined;
}
