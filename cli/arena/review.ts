import type { ArenaReview } from '../../client/api.js';
import type { Context } from '../support/context.js';
import { age, oneLine, table, wrapped } from '../support/view/text.js';

const AUTOMATIC = 'automatic deletion, retirement and promotion';

export async function review(context: Context): Promise<void> {
  const found = await (await context.connect()).review();
  const { retirement_enabled, promotion_enabled, paused, decisions } = found;
  const state = (isEnabled: boolean): string => (isEnabled ? 'on' : 'only reported');
  const rows = decisions.map(({ submission_id, action, reason, spared }) => [
    oneLine(submission_id),
    spared ? 'none' : action,
    wrapped(oneLine(spared ? `${reason}. But ${spared}.` : `${reason}.`), 70),
  ]);
  context.terminal.result(found, ({ bold }) =>
    [
      `Retirement is ${state(retirement_enabled)}, and promotion is ${state(promotion_enabled)}.`,
      ...(paused ? [pauseText(paused)] : []),
      rows.length > 0 ? table([['MODEL', 'ACTION', 'WHY'].map(bold), ...rows]) : 'The evidence calls for nothing now.',
    ].join('\n\n'),
  );
}

export async function pause(context: Context, { reason }: { reason?: string }): Promise<void> {
  const state = await (await context.connect()).pause({ reason });
  context.terminal.result(state, () => `Paused every ${AUTOMATIC}, until \`${context.slipway} resume\`.`);
}

export async function resume(context: Context): Promise<void> {
  context.terminal.result(await (await context.connect()).resume(), () => `Resumed ${AUTOMATIC}.`);
}

function pauseText({ actor, time, reason }: NonNullable<ArenaReview['paused']>): string {
  return oneLine(`Both were paused ${age(time)} by ${actor}${reason ? `: ${reason}` : '.'}`);
}
