import type { Context } from '../support/context.js';
import { lookUp } from '../support/lookup.js';
import { recordDetails } from './view/record.js';

export async function status(context: Context, id: string): Promise<void> {
  const record = await lookUp(context, await context.connect(), id);
  context.terminal.result(record, (colors) => recordDetails(record, colors));
}
