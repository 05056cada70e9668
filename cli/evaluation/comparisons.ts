import { Argument } from 'commander';
import type { ParentDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import type { ExitCode } from '../support/exit.js';
import { age, oneLine, table } from '../support/view/text.js';
import { REPORT_HELP } from './flags.js';

const EXAMPLE = 'compare-3f9a1c07be';
const idArgument = (): Argument => new Argument('<comparison>', "the comparison's id");

export const comparisonsCommand: ParentDefinition = {
  name: 'comparisons',
  summary: 'List, show and cancel comparisons',
  examples: ['list', `show ${EXAMPLE}`],
  subcommands: [
    { name: 'list', summary: 'List your comparisons and evaluations', examples: [''], handler: list },
    {
      name: 'show',
      summary: 'Follow one to its end, and exit as compare does',
      examples: [EXAMPLE],
      flags: (command) => command.addArgument(idArgument()).option('--report <file>', REPORT_HELP),
      handler: show,
    },
    {
      name: 'cancel',
      summary: 'Stop one, and keep the answers that it has got',
      examples: [EXAMPLE],
      flags: (command) => command.addArgument(idArgument()),
      handler: cancel,
    },
  ],
};

async function list(context: Context): Promise<void> {
  const all = await (await context.connect()).listComparisons();
  const rows = all.map((each) =>
    [
      each.comparison_id,
      each.status,
      each.on,
      String(each.models.length),
      each.recommended ?? '-',
      age(each.created_at),
    ].map(oneLine),
  );
  context.terminal.result(all, ({ bold }) =>
    rows.length > 0
      ? table([['ID', 'STATUS', 'ON', 'MODELS', 'RECOMMENDED', 'BEGUN'].map(bold), ...rows])
      : `There are none. See \`${context.slipway} compare --help\`.`,
  );
}

async function show(context: Context, id: string, { report }: { report?: string }): Promise<ExitCode> {
  const { concluded } = await import('./conclusion.js');
  const client = await context.connect();
  return concluded(context, client, await client.comparison(id), report);
}

async function cancel(context: Context, id: string): Promise<void> {
  const client = await context.connect();
  await client.cancelComparison(id);
  const ended = await client.compared(id);
  context.terminal.result(ended, () => oneLine(`${id} is ${ended.status}.`));
}
