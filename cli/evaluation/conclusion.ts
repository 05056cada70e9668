import { writeFile } from 'node:fs/promises';
import type { Comparison, SlipwayClient } from '../../client/api.js';
import { messageOf, Refusal } from '../../domain/support/errors.js';
import type { Context } from '../support/context.js';
import { EXIT, type ExitCode } from '../support/exit.js';
import { absolutePath } from '../support/model-path.js';
import { counted, oneLine } from '../support/view/text.js';
import { followComparison } from './follow.js';
import { comparisonMarkdown, comparisonText } from './view/comparison.js';

/** Follows a comparison to its end and prints it. The exit code is 0 only if a model is shown to be the one to move to. */
export async function concluded(
  context: Context,
  client: SlipwayClient,
  begun: Comparison,
  report?: string,
): Promise<ExitCode> {
  const { terminal, host, slipway } = context;
  const { comparison_id: id, models, on, scorer } = begun;
  if (begun.status === 'running')
    terminal.print(
      oneLine(`Comparing ${counted(models.length, 'model')} on ${on} with the scorer ${scorer}, as ${id}`),
    );
  const comparison = await followComparison(context, client, begun);
  terminal.result(comparison, (colors) => `\n${comparisonText(comparison, colors)}`);
  if (report !== undefined) {
    await writeFile(absolutePath(report, host.cwd), comparisonMarkdown(comparison)).catch((error: unknown) => {
      throw new Refusal(
        `Cannot write ${report}: ${messageOf(error)}. Try \`${slipway} comparisons show ${id} --report FILE\`.`,
      );
    });
  }
  return comparison.recommended !== null && comparison.recommended !== comparison.baseline ? EXIT.done : EXIT.failed;
}
