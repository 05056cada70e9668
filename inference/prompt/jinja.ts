import { Refusal } from '../../domain/support/errors.js';
import { OverLimit, sandboxed } from '../sandbox/index.js';
import type { Spelling } from './turn-gaps.js';

const MANY_MESSAGES = 200;

export class TemplateFault extends Refusal {
  /** `isFinal` if it is malformed or has passed a limit. Otherwise it raised an error, and other values may do. */
  constructor(
    cause: string,
    readonly isFinal: boolean,
  ) {
    super(`The model's chat template fails (${cause}). Choose a formatter, such as chatml.`);
  }
}

export async function renderJinja(model: Spelling, values: { messages: object[] }): Promise<string> {
  const terms = { owner: model, isLarge: values.messages.length > MANY_MESSAGES };
  const rendered = await sandboxed('render', [model.chat_template ?? '', values], terms).catch((error: unknown) => {
    throw error instanceof OverLimit ? new TemplateFault(error.message, true) : error;
  });
  if ('fault' in rendered) throw new TemplateFault(rendered.fault, rendered.isMalformed);
  return rendered.text;
}
