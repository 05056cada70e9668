import { log } from '@temporalio/activity';
import { rootMessageOf } from '../../domain/support/errors.js';
import { within } from '../../domain/support/time-limit.js';
import type { Attempt } from '../support/attempt.js';
import { warning } from '../support/log-lines.js';
import type { Services } from '../support/services.js';
import type { Action, Inconsistency } from './action.js';
import { plan } from './plan.js';

type Note = (text: string, submission_id?: string) => void;

const NOTES_KEPT = 100;
/** An action is not planned again while it is under way, so one that hangs must be given up. */
const ACTION_SECONDS = 1800;
/** A pass costs more with more submissions, so passes grow rarer, up to a point. */
const SUBMISSIONS_FOR_EACH_INTERVAL = 250;
const MOST_INTERVALS = 4;

/** Makes passes for `seconds`. Returns what it did, and what it would not. */
export async function reconcile(
  services: Services,
  { seconds }: { seconds: number },
  attempt: Attempt,
): Promise<{ notes: string[] }> {
  const notes = new Set<string>();
  const note: Note = (text, submission_id) => {
    if (!notes.has(text)) log.warn(text, { submission_id });
    if (notes.size < NOTES_KEPT) notes.add(text);
  };
  // Actions run beside the passes, so that a slow clean-up holds up no repair.
  const underWay = new Map<string, Promise<unknown>>();
  const begin = ({ what, about, reclaims, run, longest = ACTION_SECONDS }: Action): void => {
    const finish = async (): Promise<void> => {
      const done = run().then(() => true);
      if (!(await within(longest * 1000, done))) throw new Error(`it took over ${longest} s`);
      if (reclaims) await services.records.monitoring.countReclaimed(reclaims);
      note(`Done: ${what}`, about);
    };
    const failed = (error: unknown): void => note(`Failed to ${what}: ${rootMessageOf(error)}`, about);
    if (!underWay.has(what))
      underWay.set(
        what,
        finish()
          .catch(failed)
          .finally(() => underWay.delete(what)),
      );
  };

  for (let rests = 0; attempt.seconds() < seconds || underWay.size > 0; rests--) {
    if (rests <= 0) {
      try {
        // One that ends while the plan is made may be in that plan still.
        const begun = new Set(underWay.keys());
        const { actions, inconsistencies, submissions, ...planned } = await plan(services, attempt);
        if (inconsistencies.length > 0) await pause(services, inconsistencies, note);
        for (const text of planned.notes) note(text);
        actions.filter(({ what }) => !begun.has(what)).forEach(begin);
        rests = Math.min(submissions / SUBMISSIONS_FOR_EACH_INTERVAL, MOST_INTERVALS);
      } catch (error) {
        note(`Did nothing, because the records, Temporal or the runtime cannot be read: ${rootMessageOf(error)}`);
      }
    }
    await attempt.sleep(Math.min(services.settings.reconciler.interval, seconds) * 1000);
  }
  return { notes: [...notes] };
}

async function pause({ records }: Services, inconsistencies: Inconsistency[], note: Note): Promise<void> {
  const advise = (what: string): string =>
    `${what}. The database or Temporal may have been restored, or be the wrong one. ` +
    '`slipway doctor` shows what `slipway resume` would then remove.';
  const more = inconsistencies.length > 1 ? `, and ${inconsistencies.length - 1} more` : '';
  const reason = advise(inconsistencies[0]!.what + more);
  await records.pause.set({ actor: 'reconciler', reason }, inconsistencies);
  note(`Paused: ${reason}`);
  for (const { key, what, about } of inconsistencies) {
    if (about) await records.events.append(about, [warning('reconciler', key, `Slipway is paused: ${advise(what)}`)]);
  }
}
