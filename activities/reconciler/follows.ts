import { rootMessageOf } from '../../domain/support/errors.js';
import type { Survey } from './survey.js';

/** Each follow on record against its Schedule. A Schedule holds nothing, so a pause holds up neither action. */
export async function compareFollows({ services: { records, temporal }, actions, notes }: Survey): Promise<void> {
  const { schedules } = temporal;
  try {
    // In this order: a follow is recorded before its Schedule is made.
    const listed = await schedules.follows();
    const active = await records.follows.activeIds();
    for (const id of active.filter((each) => !listed.includes(each))) {
      if (await schedules.hasFollow(id)) continue;
      actions.push({ what: `schedule ${id}`, run: () => schedules.ensureFollow(id) });
    }
    for (const id of listed.filter((each) => !active.includes(each))) {
      if (!(await schedules.hasFollow(id))) continue;
      actions.push({ what: `delete the Schedule of ${id}`, run: () => schedules.removeFollow(id) });
    }
  } catch (error) {
    // Describing a Schedule takes a worker of Temporal's own, and no repair should depend on that.
    notes.push(`Cannot compare the follows with their Schedules: ${rootMessageOf(error)}`);
  }
}
