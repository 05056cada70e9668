import type { Context } from '../support/context.js';
import { capacityText } from './view/capacity.js';

export async function capacity(context: Context): Promise<void> {
  const report = await (await context.connect()).capacity();
  context.terminal.result(report, (colors) => capacityText(report, colors));
}
