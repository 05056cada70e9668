import type { ArenaReview } from '../../client/api.js';
import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { reasonOption } from '../support/flags.js';
import { age, oneLine, table, wrapped } from '../support/view/text.js';

const AUTOMATIC = 'automatic deletion, retirement and promotion';

export const reviewCommand: CommandDefinition = {
  name: 'review',
  summary: 'Show what would be retired or promoted now, and why',
  examples: [''],
  handler: review,
};

export const pauseCommand: CommandDefinition = {
  name: 'pause',
  summary: 'Stop every automatic deletion, retirement and promotion',
  examples: ['--reason "Bad votes"'],
  flags: (command) => command.addOption(reasonOption()),
  handler: pause,
};

export const resumeCommand: CommandDefinition = {
  name: 'resume',
  summary: 'End a pause, so that automatic changes go on',
  examples: [''],
  handler: resume,
};

async function review(context: Context): Promise<void> {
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

async function pause(context: Context, { reason }: { reason?: string }): Promise<void> {
  const state = await (await context.connect()).pause({ reason });
  context.terminal.result(state, () => `Paused every ${AUTOMATIC}, until \`${context.slipway} resume\`.`);
}

async function resume(context: Context): Promise<void> {
  context.terminal.result(await (await context.connect()).resume(), () => `Resumed ${AUTOMATIC}.`);
}

function pauseText({ actor, time, reason }: NonNullable<ArenaReview['paused']>): string {
  return oneLine(`Both were paused ${age(time)} by ${actor}${reason ? `: ${reason}` : '.'}`);
}
