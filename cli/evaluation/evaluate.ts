import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { RunFailed } from '../support/exit.js';
import { EXAMPLE_ID, idArgument } from '../support/flags.js';
import { withIdSuggestion } from '../support/lookup.js';
import { addEvaluationOptions, type EvaluationFlags } from './flags.js';

const EXAMPLES_SHOWN = 5;

export const evaluateCommand: CommandDefinition = {
  name: 'evaluate',
  summary: 'Score a model on your own examples',
  examples: [`${EXAMPLE_ID} --on tickets.jsonl`, 'production --on tickets --scorer contains'],
  flags: (command) => addEvaluationOptions(command.addArgument(idArgument())),
  handler: evaluate,
};

async function evaluate(context: Context, name: string, flags: EvaluationFlags & { on: string }): Promise<void> {
  const { evaluationRequestOf } = await import('./request.js');
  const { followComparison } = await import('./follow.js');
  const { evaluationText } = await import('./view/evaluation.js');
  const prepare = await evaluationRequestOf(context, flags);
  const client = await context.connect();
  const begun = await withIdSuggestion(
    context,
    client,
    name,
    client.startComparison({ ...(await prepare(client)), models: [name] }),
  );
  const comparison = await followComparison(context, client, begun);
  const { submission_id: model, score, note } = comparison.rows[0]!;
  const lowest = await client.comparedExamples(begun.comparison_id, { model, only: 'lowest', limit: EXAMPLES_SHOWN });
  context.terminal.result(await client.get(model), (colors) => evaluationText(comparison, lowest, colors));
  if (score === null) throw new RunFailed(`${model} has no score. ${note}`);
}
