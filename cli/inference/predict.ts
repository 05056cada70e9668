import { Refusal } from '../../domain/support/errors.js';
import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { EXAMPLE_ID, idArgument } from '../support/flags.js';
import { withIdSuggestion } from '../support/lookup.js';

export const predictCommand: CommandDefinition = {
  name: 'predict',
  summary: "Get a reward model's or classifier's scores",
  examples: [`${EXAMPLE_ID} "What a kind answer."`, `${EXAMPLE_ID} "Where is Porto?" --pair "Porto is in Portugal."`],
  flags: (command) =>
    command
      .addArgument(idArgument())
      .argument('[text]', 'the text to score; without it, piped input')
      .option('--pair <text>', 'a second text, for a model that scores pairs'),
  handler: predict,
};

async function predict(
  context: Context,
  id: string,
  argument: string | undefined,
  { pair }: { pair?: string },
): Promise<void> {
  const { pipedText } = await import('../support/input.js');
  const { askForScores } = await import('./ask.js');
  const { scoreTable } = await import('./view/scores.js');
  const { terminal, host } = context;
  const text = argument ?? (await pipedText(host));
  if (!text) throw new Refusal('Give a text after the id, or pipe one in.');
  const client = await context.connect();
  const reply = await withIdSuggestion(
    context,
    client,
    id,
    askForScores(context, client, id, { text, text_pair: pair }),
  );
  if (reply.predictions.some(({ truncated }) => truncated)) terminal.warn('The input was cut to max_input_tokens.');
  terminal.result(reply, () => scoreTable(reply));
}
