import pLimit from 'p-limit';
import { isDamaged } from '../../adapters/store/damaged.js';
import { checkArtifact } from '../../adapters/store/fetch.js';
import { rootMessageOf } from '../../domain/support/errors.js';
import { submissionOfHolder } from '../../domain/support/temporal-names.js';
import { within } from '../../domain/support/time-limit.js';
import { READ_WEIGHTS_SECONDS } from '../support/attempt.js';
import { askIfReady, killIfHung } from '../workload/hangs.js';
import { killReaders } from '../checkpoint/reconvert.js';
import { STORE_TIMEOUT_MS } from './artifacts.js';
import type { Survey } from './survey.js';

// What can go wrong with a local engine that is running.

/** A pass waits for it, and a miss only leads to a closer look. */
const PROBE_SECONDS = 2;
const PROBES_AT_ONCE = 100;
/** Each costs half a millisecond. More engines than this take turns, but for those that are seen to be stopped. */
const PROBES_IN_A_PASS = 250;
let passes = 0;
/** By artifact, the last write after which this worker has checked it. */
const checkedWrites = new Map<string, string>();

/** Asks the engines, also a pending model's and a profiler's, whether they are there. */
export async function findHangs({ services, attempt, holds, open, actions }: Survey): Promise<void> {
  const { runtime, engines, temporal } = services;
  if (!runtime.process) return;
  const held = holds.filter(({ kind }) => kind === 'service');
  const turns = Math.ceil(held.length / PROBES_IN_A_PASS);
  const turn = passes++ % turns;
  const due = held.filter((ref, index) => index % turns === turn || runtime.process?.(ref)?.isStopped());
  await pLimit(PROBES_AT_ONCE).map(due, async (ref) => {
    const submission = open.get(submissionOfHolder(ref.holder));
    if (!submission) return;
    const { id, health, service_name } = submission;
    const watched = { id, ref, engine: engines[submission.engine] };
    if ((await askIfReady(services, watched, PROBE_SECONDS, attempt)) !== undefined) return;
    const run = async (): Promise<void> => {
      // So that the record says so meanwhile, and the next engine starts at once.
      if (health === 'healthy' && ref.name === service_name) await temporal.askFor('repair', id);
      await killIfHung(services, watched, attempt);
    };
    actions.push({ what: `watch ${ref.name}, which does not answer, and replace it if it hangs`, about: id, run });
  });
}

/** An engine may map its model file, and so serve what was written there after the check at its start. */
export async function findWrites({ services, attempt, holds, open, actions, notes }: Survey): Promise<void> {
  const { store } = services;
  if (!store.laterWrite) return;
  const isServed = (id: string): boolean => open.get(id)?.status === 'deployed' && open.get(id)?.sleep === null;
  const served = holds.filter(({ kind, holder }) => kind === 'artifact' && isServed(holder));
  const look = async (name: string): Promise<void> => {
    const write = await store.laterWrite?.(name);
    if (write === undefined || write === checkedWrites.get(name)) return;
    const run = async (): Promise<void> => {
      if (await isDamaged(checkArtifact(store, name, attempt.signal))) await killReaders(services, name);
      checkedWrites.set(name, write);
    };
    actions.push({ what: `check the artifact ${name}, which has been written to`, longest: READ_WEIGHTS_SECONDS, run });
  };
  const looks = [...new Set(served.map(({ name }) => name))].map(look);
  await within(STORE_TIMEOUT_MS, Promise.all(looks)).catch((error: unknown) => {
    notes.push(`Cannot look for writes to artifacts: ${rootMessageOf(error)}`);
  });
}
