import { condition, continueAsNew, defineSignal, setHandler, workflowInfo } from '@temporalio/workflow';
import { activities } from '../support/activities.js';

const wake = defineSignal('wake');

/** The one granter of slots and of the processor. The queue is in the records, so ending this loses nothing. */
export async function capacity(): Promise<never> {
  let wanted = true;
  setHandler(wake, () => void (wanted = true), { description: 'Look at the queue. Needs no input.' });

  // The next run begins by looking, so no wake is lost.
  while (!workflowInfo().continueAsNewSuggested) {
    await condition(() => wanted);
    wanted = false;
    const { waiting } = await activities('Grant what fits').grantClaims({});
    wanted ||= waiting;
  }
  return continueAsNew<typeof capacity>();
}
