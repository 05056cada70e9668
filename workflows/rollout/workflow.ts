import { CancellationScope, condition, defineSignal, setDefaultSignalHandler, setHandler } from '@temporalio/workflow';
import type { RolloutRef, Steering } from '../../activities/rollout/steps.js';
import { ROLLOUT_SIGNALS, type RolloutSignal } from '../../domain/rollout/status.js';
import { activities } from '../support/activities.js';
import { step } from '../support/display.js';
import { cancellationIn, verdictOf } from '../support/failures.js';

const DESCRIPTIONS: Record<RolloutSignal, string> = {
  pause: 'Keep the traffic as it is. A candidate that is shown to be worse is still rolled back. Needs no input.',
  resume: 'Go on after a pause. Needs no input.',
  promote: 'Move the alias to the candidate now, without the evidence. Needs no input.',
  abort: 'Give all traffic back to the incumbent. Needs no input.',
};

/** Moves an alias to a candidate, one step of traffic at a time. Where it stands is in the records. */
export async function rollout(at: RolloutRef): Promise<void> {
  const steerings = takeSignals(at);
  let isOver = false;
  const steered = CancellationScope.nonCancellable(() => carryOut(steerings, () => isOver));
  try {
    let { next } = await step("Check the alias's gates").passGates(at);
    while (next) {
      ({ next } = await step(`Hold ${next.weight}% of the traffic until there is evidence`).holdStep({
        ...at,
        step: next.step,
      }));
    }
  } catch (error) {
    const cancellation = cancellationIn(error);
    const reason = cancellation ? 'Its workflow was cancelled' : verdictOf(error).reason;
    steerings.push({ ...at, signal: 'abort', actor: 'temporal', reason });
    throw cancellation ?? error;
  } finally {
    isOver = true;
    await steered;
  }
}

/** The list that it returns gets each signal. */
function takeSignals(at: RolloutRef): Steering[] {
  const steerings: Steering[] = [];
  const receive = (name: string, payload: unknown): void => {
    const signal = ROLLOUT_SIGNALS.find((each) => each === name);
    const reason = typeof payload === 'string' && payload ? payload.slice(0, 500) : undefined;
    if (signal) steerings.push({ ...at, signal, actor: 'temporal', reason });
  };
  // Only a default handler gets the signals that came before the first task in their order.
  setDefaultSignalHandler(receive);
  for (const signal of ROLLOUT_SIGNALS)
    setHandler(defineSignal<[unknown]>(signal), (payload) => receive(signal, payload), {
      description: DESCRIPTIONS[signal],
    });
  return steerings;
}

/** In order, and to the last. */
async function carryOut(steerings: Steering[], isOver: () => boolean): Promise<void> {
  for (;;) {
    await condition(() => steerings.length > 0 || isOver());
    const steering = steerings.shift();
    if (!steering) return;
    await activities(`Answer a ${steering.signal}`).steerRollout(steering);
  }
}
