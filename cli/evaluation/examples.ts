import type { ParentDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { age, counted, oneLine, table } from '../support/view/text.js';
import { addReadingOptions, type ReadingFlags } from './flags.js';

export const examplesCommand: ParentDefinition = {
  name: 'examples',
  summary: 'Keep sets of your own examples, to evaluate models on',
  examples: ['add tickets tickets.jsonl', 'list'],
  subcommands: [
    {
      name: 'add',
      summary: 'Store a file as a set, or as its next version',
      examples: ['tickets tickets.jsonl', 'tickets tickets.csv --input-column Body --expected-column Team'],
      flags: (command) =>
        addReadingOptions(
          command.argument('<name>', "the set's name").argument('<file>', 'JSON Lines, JSON or CSV, or - for stdin'),
        ),
      handler: add,
    },
    { name: 'list', summary: 'List your sets', examples: [''], handler: list },
    {
      name: 'remove',
      summary: 'Delete one version, with the answers to it and the scores',
      examples: ['tickets@1'],
      flags: (command) => command.argument('<set>', 'NAME@VERSION, or NAME for the newest'),
      handler: remove,
    },
  ],
};

async function add(context: Context, name: string, file: string, flags: ReadingFlags): Promise<void> {
  const { exampleSender } = await import('./request.js');
  const send = await exampleSender(context, name, file, flags);
  const set = await send(await context.connect({ start: true }));
  const scorer = set.scorer ? `Its scorer is ${set.scorer}, unless you give another.` : 'It has no expected answers.';
  context.terminal.result(set, () =>
    oneLine(`${set.name}@${set.version} has ${counted(set.examples, 'example')}. ${scorer}`),
  );
}

async function list(context: Context): Promise<void> {
  const sets = await (await context.connect()).listExamples();
  const rows = sets.map((set) =>
    [`${set.name}@${set.version}`, String(set.examples), set.scorer ?? '-', set.developer_uid, age(set.created_at)].map(
      oneLine,
    ),
  );
  context.terminal.result(sets, ({ bold }) =>
    rows.length > 0
      ? table([['SET', 'EXAMPLES', 'SCORER', 'OWNER', 'ADDED'].map(bold), ...rows])
      : `There are no sets. Add one with \`${context.slipway} examples add NAME FILE\`.`,
  );
}

async function remove(context: Context, name: string): Promise<void> {
  const set = await (await context.connect()).removeExamples(name);
  context.terminal.result(set, () => oneLine(`${set.name}@${set.version} is deleted.`));
}
