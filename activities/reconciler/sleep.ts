import { idleSince, maySleepNow } from '../../domain/sleep/state.js';
import type { Survey } from './survey.js';

const CROWDED_OUT_RETRY_MS = 60_000;

/** Puts idle models to sleep, and wakes those that must be awake or were left halfway. */
export async function compareSleep({ services, open, actions }: Survey): Promise<void> {
  const { records, temporal, settings } = services;
  const { after, aliases } = settings.sleep;
  for (const model of after === undefined ? [] : await records.sleepers.awake(aliases)) {
    const { id, phase } = model;
    if (!maySleepNow(model) || Date.now() - idleSince(model) < after! * 1000 || !(await temporal.isIdle(id))) continue;
    const payload = { actor: 'slipway', phase, reason: `It had no request for ${after} s (sleep.after)` };
    actions.push({ what: `put ${id} to sleep`, about: id, run: () => temporal.signal(id, 'sleep', payload) });
  }

  const keepers = await records.sleepers.keepers(aliases);
  for (const { id, sleep } of open.values()) {
    if (sleep === null || (!keepers.has(id) && sleep !== 'falling' && sleep !== 'waking')) continue;
    if (!(await temporal.isIdle(id))) continue;
    // Again, now that its workflow is known to have nothing under way.
    const now = await records.sleepers.standingOf(id);
    if (now?.sleep !== sleep) continue;
    if (sleep === 'crowded_out' && Date.now() - Date.parse(now.sleep_changed_at!) < CROWDED_OUT_RETRY_MS) continue;
    actions.push({ what: `wake ${id}`, about: id, run: () => temporal.askFor('wake', id) });
  }
}
