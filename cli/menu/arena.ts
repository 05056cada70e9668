import { Option, type Command } from 'commander';
import { DATE_ORDERS } from '../../domain/arena/file/time.js';
import { JUDGES } from '../../domain/arena/outcomes.js';
import { addLabel, addStatuses, wholeNumber } from '../support/arguments.js';
import { examples, type Define } from '../support/command.js';

export function arenaCommands(program: Command, define: Define): void {
  const judgeOption = (description: string): Option =>
    new Option('--judge <who>', `${description} (default: people)`).choices(JUDGES);

  program.commandsGroup('Rank:');
  define(
    'leaderboard',
    'Show ratings with their intervals, best first',
    ['', '--judge model', '--status deployed --min-battles 100 --csv', '--from battles.csv --anchor base=1200'],
    async () => (await import('../arena/leaderboard.js')).leaderboard,
  )
    .addOption(judgeOption('whose verdicts'))
    .option('--status <status>', 'only these statuses; may be repeated or separated by commas', addStatuses)
    .option('--label <key=value>', 'only those with this label; may be repeated', addLabel)
    .option('--min-battles <count>', 'only those with so many battles', wholeNumber(0))
    .option('--limit <count>', 'at most this many (default: all)', wholeNumber(1))
    .option('--csv', 'print CSV')
    .option('--from <file>', 'rate a file of battles, with no stack')
    .option('--anchor <model[=rating]>', 'with --from: hold this model at a rating (default: 1000)')
    .option('--no-prior', 'with --from: plain maximum likelihood');

  const load = (): Promise<typeof import('../arena/battles.js')> => import('../arena/battles.js');
  const battles = program
    .command('battles')
    .description('Import outcomes, or have a model judge battles')
    .addHelpText('after', examples(['battles import results.csv', 'battles run --judge acme-reward_v1']));
  define(
    'import',
    'Take outcomes from a CSV or JSON Lines file',
    ['results.csv', 'tuesday.csv --batch tuesday'],
    async () => (await load()).importFile,
    battles,
  )
    .argument('<file>', 'with the columns model_a, model_b and winner, or - for stdin')
    .addOption(judgeOption('who decided them'))
    .option('--batch <name>', 'its battles are new, unless an import of this name had them')
    .option('--overlaps', 'in doubt, rows that look like earlier ones are those')
    .addOption(new Option('--dates <order>', 'how to read 01/02/2026').choices(DATE_ORDERS));
  define('imports', 'List the imports', [''], async () => (await load()).imports, battles);
  define('undo', 'Take an import back', ['import-12'], async () => (await load()).undo, battles).argument(
    '<import>',
    "the import's id",
  );
  define(
    'run',
    'Hold battles that a reward model or a chat model judges',
    ['', '--judge acme-reward_v1 --battles 500'],
    async () => (await load()).run,
    battles,
  )
    .argument('[model...]', 'who fights (default: every deployed chat model but the judge)')
    .option('--judge <model>', 'a deployed model or an alias (default: the setting reward_model)')
    .option('--battles <count>', 'how many (default: 100)', wholeNumber(1))
    .addOption(new Option('--wait <until>', 'how long to follow it').choices(['none', 'done']).default('done'));
  define('runs', 'List those runs', [''], async () => (await load()).runs, battles);
  define('cancel', 'Stop a run', ['battles-5f2c9a01'], async () => (await load()).cancel, battles).argument(
    '<run>',
    "the run's id",
  );

  const review = (): Promise<typeof import('../arena/review.js')> => import('../arena/review.js');
  define('review', 'Show what would be retired or promoted now, and why', [''], async () => (await review()).review);
  define(
    'pause',
    'Stop every automatic deletion, retirement and promotion',
    ['--reason "Bad votes"'],
    async () => (await review()).pause,
  ).option('--reason <text>', 'why, for the record');
  define('resume', 'Let them go on', [''], async () => (await review()).resume);
}
