import type { Hold } from '../../adapters/records/database/tables.js';
import type { Phase } from '../../domain/submission/run.js';
import type { StageOutcome, Status } from '../../domain/submission/status.js';
import { conversionName } from '../../domain/support/temporal-names.js';
import type { Attempt } from '../support/attempt.js';
import { drain } from './drain.js';
import { info } from '../support/log-lines.js';
import type { Services } from '../support/services.js';

export interface CleanUp extends Phase {
  /** The status that must be true afterwards. */
  to: Status;
  /** For the stage that was under way, if one was. */
  stage_outcome: StageOutcome;
}

/** Lets go of all that the next status may not hold. It works from the holds, so it knows no stage. */
export async function cleanUp(services: Services, at: CleanUp, attempt: Attempt): Promise<void> {
  const { records, store } = services;
  const fenced = await records.phases.fence(at, at.stage_outcome);
  if (!fenced) return;
  const log = (key: string, message: string): Promise<void> =>
    records.events.append(at.submission_id, [info('clean-up', `${at.phase}:${key}`, message)]);

  const isServing = fenced.submission.status === 'deployed' && fenced.holds.some(({ kind }) => kind === 'service');
  if (isServing && !(await drain(services, at.submission_id, attempt))) {
    const { drain_timeout } = services.settings.gateway;
    await log(
      'drain',
      `Requests were still in flight after ${drain_timeout} s (gateway.drain_timeout), and are cut off`,
    );
  }

  // All at once, so that one which will not go keeps no other's GPU.
  const removals = fenced.holds.filter(isWorkload).map(async (hold) => {
    await removeHeld(services, hold);
    await log(hold.name, `The ${hold.kind} ${hold.name} is gone`);
  });
  await Promise.allSettled(removals);
  await Promise.all(removals);
  await releaseUses(services, fenced.holds);

  // Not from the holds: an earlier attempt may have released it and died before the deletion.
  const artifact = fenced.submission.inspected?.artifact;
  if (artifact === undefined) return;
  const finished = (await store.manifest(artifact)) !== undefined;
  if (finished && at.to === 'inactive') return;
  const ifLast = finished && at.to !== 'torndown' ? 'cache' : 'delete';
  if (await records.phases.releaseArtifact(at, artifact, ifLast)) {
    await deleteArtifact(services, artifact, attempt);
    await log('artifact', finished ? 'The artifact is deleted' : 'Nothing of the conversion is left');
  }
}

export function isWorkload({ kind }: Hold): boolean {
  return kind === 'job' || kind === 'service';
}

/** Gives up slots, the processor and other models. Only for a holder whose jobs and services are gone. */
export async function releaseUses({ records }: Services, holds: Hold[]): Promise<void> {
  for (const hold of holds.filter((each) => !isWorkload(each) && each.kind !== 'artifact')) {
    if (hold.kind === 'model') await records.submissions.touch(hold.name);
    await records.holds.release(hold);
  }
}

/** Returns whether the holder had a turn. */
export async function leaveProcessor({ records }: Services, holder: string): Promise<boolean> {
  const turns = await records.holds.find({ kind: 'processor', holder });
  for (const turn of turns) await records.holds.release(turn);
  return turns.length > 0;
}

/** The hold goes last, so that a crash leaves the thing on record. */
export async function removeHeld({ runtime, records }: Services, hold: Hold): Promise<void> {
  await runtime.remove(hold);
  await records.revocations.revoke(hold);
  await records.holds.release(hold);
}

/** Deletes an artifact that is marked, and so can gain no holder meanwhile. */
export async function deleteArtifact(services: Services, artifact: string, attempt: Attempt): Promise<void> {
  const { records, store, temporal } = services;
  const thing = { kind: 'artifact', name: artifact } as const;

  // A second deleter may finish first and let a new conversion begin, so the mark is read again before each step.
  const runId = await temporal.runningRunOf(conversionName(artifact));
  if (!(await records.holds.isMarked(thing))) return;
  if (runId) await temporal.stopConversion(artifact, runId, attempt.signal);
  const jobs = await records.holds.find({ kind: 'job', name: conversionName(artifact) });
  if (!(await records.holds.isMarked(thing))) return;
  for (const job of jobs) await removeHeld(services, job);
  await store.remove(artifact, () => records.holds.isMarked(thing));
  await records.leftovers.watch(artifact);
  await records.holds.unmark(thing);
}
