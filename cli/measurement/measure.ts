import { Refusal } from '../../domain/support/errors.js';
import type { Measurement } from '../../domain/measurement/kinds.js';
import type { Context } from '../support/context.js';
import { RunFailed } from '../support/exit.js';
import { follow } from '../submission/follow/follow.js';
import { lookUp } from '../support/lookup.js';
import { COMMANDS, isUnderMinimum, nouns, shortfallOf } from './state.js';
import { requireDeployed } from '../submission/follow/success.js';
import { profileDetails } from '../profile/view/details.js';
import { reviewCommand } from '../submission/view/results.js';
import { safetyDetails } from '../safety/view/details.js';
import { oneLine } from '../support/view/text.js';
import { explainingDelay } from '../support/waiting.js';

const DETAILS = { profile: profileDetails, safety: safetyDetails };

/** Starts a measurement, or joins the one under way, and follows it. */
export function measureCommand(
  kind: Measurement,
): (context: Context, id: string, options: { wait: 'none' | 'done' }) => Promise<void> {
  return async (context, id, { wait }) => {
    const { terminal, slipway } = context;
    const client = await context.connect();
    await lookUp(context, client, id);
    const { outcome, message, submission } = await explainingDelay(
      client,
      (obstacle) => terminal.warn(obstacle),
      client.signalAndWait(id, COMMANDS[kind]),
    );
    if (outcome === 'dropped') throw new Refusal(`${id}: ${message}`);
    terminal.print(oneLine(outcome === 'unchanged' ? `${id}: ${message}` : `Started the ${nouns([kind])} of ${id}.`));
    if (wait === 'none') {
      return terminal.result(submission, () => `Follow it with \`${slipway} watch ${oneLine(id)} --wait all\`.`);
    }

    const record = await follow(context, client, id, kind);
    const review = kind === 'safety' && reviewCommand(record, slipway);
    terminal.result(
      record,
      (colors) => `\n${DETAILS[kind](record, colors)}${review ? `\n\nReview the replies with \`${review}\`.` : ''}`,
    );
    const shortfall = shortfallOf(record, kind);
    if (shortfall) throw new RunFailed(shortfall);
    if (kind === 'safety' && isUnderMinimum(record)) requireDeployed(record);
  };
}
