import { Refusal } from '../../domain/support/errors.js';
import type { Context } from './context.js';

/** Returns only if the user says yes. The question goes to stderr, so that it is seen when stdout is piped. */
export async function confirm({ host: { stdin, stderr } }: Context, question: string): Promise<void> {
  if (!stdin.isTTY || !stderr.isTTY) {
    throw new Refusal('Nothing was done, because there is no terminal to ask on. To go ahead, add --yes.');
  }
  const { createInterface } = await import('node:readline');
  stderr.write(`${question} [y/N] `);
  const lines = createInterface({ input: stdin });
  const answer = await lines[Symbol.asyncIterator]().next();
  lines.close();
  if (answer.done || !/^y(es)?$/i.test(answer.value.trim()))
    throw new Refusal('Nothing was done, because the answer was not yes.');
}
