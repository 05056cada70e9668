import { setTimeout as sleep } from 'node:timers/promises';
import { Option } from 'commander';
import type { BattleRun, ImportOptions, SlipwayClient } from '../../client/api.js';
import { DATE_ORDERS } from '../../domain/arena/file/time.js';
import { wholeNumber } from '../support/arguments.js';
import type { ParentDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { Interrupted, RunFailed } from '../support/exit.js';
import { waitUntilDoneOption } from '../support/flags.js';
import { age, counted, oneLine, table } from '../support/view/text.js';
import { warnIfStalled } from '../support/waiting.js';
import { judgeOption } from './flags.js';

const POLL_MS = 250;
const PROGRESS_LINES = 10;

export const battlesCommand: ParentDefinition = {
  name: 'battles',
  summary: 'Import outcomes, or have a model judge battles',
  examples: ['import results.csv', 'run --judge acme-reward_v1'],
  subcommands: [
    {
      name: 'import',
      summary: 'Take outcomes from a CSV or JSON Lines file',
      examples: ['results.csv', 'tuesday.csv --batch tuesday'],
      flags: (command) =>
        command
          .argument('<file>', 'with the columns model_a, model_b and winner, or - for stdin')
          .addOption(judgeOption('who decided them'))
          .option('--batch <name>', 'count its battles as new, unless an earlier import with this batch name had them')
          .option('--overlaps', 'skip rows that may be repeats of earlier ones, in place of refusing the file')
          .addOption(new Option('--dates <order>', 'how to read 01/02/2026').choices(DATE_ORDERS)),
      handler: importFile,
    },
    { name: 'imports', summary: 'List the imports', examples: [''], handler: imports },
    {
      name: 'undo',
      summary: 'Take an import back',
      examples: ['import-12'],
      flags: (command) => command.argument('<import>', "the import's id"),
      handler: undo,
    },
    {
      name: 'run',
      summary: 'Hold battles that a reward model or a chat model judges',
      examples: ['', '--judge acme-reward_v1 --battles 500'],
      flags: (command) =>
        command
          .argument('[model...]', 'who fights (default: every deployed chat model but the judge)')
          .option('--judge <model>', 'a deployed model or an alias (default: the setting reward_model)')
          .option('--battles <count>', 'how many (default: 100)', wholeNumber(1))
          .addOption(waitUntilDoneOption()),
      handler: run,
    },
    { name: 'runs', summary: 'List the runs of battles that a model judges', examples: [''], handler: runs },
    {
      name: 'cancel',
      summary: 'Stop a run',
      examples: ['battles-5f2c9a01'],
      flags: (command) => command.argument('<run>', "the run's id"),
      handler: cancel,
    },
  ],
};

async function importFile(
  context: Context,
  file: string,
  { judge, batch, overlaps, dates }: Partial<ImportOptions>,
): Promise<void> {
  const { battleFile } = await import('./battle-file.js');
  const { open, name } = await battleFile(context.host, file);
  const client = await context.connect({ start: true });
  const result = await client.importBattles(open(), { judge, batch, overlaps, dates, name: oneLine(name).slice(-200) });
  const { import_id, imported, unknown_models, notes } = result;
  if (unknown_models.length > 0) {
    context.terminal.note(`Rated by name, since no submission has these ids: ${unknown_models.join(', ')}`);
  }
  const said = `Imported ${counted(imported, 'battle')}${import_id ? ` as ${import_id}` : ''}.`;
  context.terminal.result(result, () => [said, ...notes].join(' '));
}

async function imports(context: Context): Promise<void> {
  const all = await (await context.connect()).listImports();
  const rows = all.map(({ import_id, undone, battles, judge, imported_at, actor, name, batch }) =>
    [
      import_id,
      undone ? 'undone' : 'counted',
      `${battles}`,
      judge,
      age(imported_at),
      actor,
      name ?? '',
      batch ?? '',
    ].map(oneLine),
  );
  context.terminal.result(all, ({ bold }) =>
    table([['ID', 'STATUS', 'BATTLES', 'JUDGE', 'IMPORTED', 'BY', 'FILE', 'BATCH'].map(bold), ...rows]),
  );
}

async function undo(context: Context, importId: string): Promise<void> {
  const client = await context.connect();
  const result = await client.undoImport(importId);
  for (const { import_id, name, overlaps, undone } of await client.listImports()) {
    if (undone || !overlaps.includes(importId)) continue;
    context.terminal.warn(`${import_id} had some of these battles too. To keep those, import ${name} again.`);
  }
  context.terminal.result(result, () => `${importId} is undone: ${counted(result.battles, 'battle')} taken back.`);
}

async function run(
  context: Context,
  models: string[],
  { judge, battles, wait }: { judge?: string; battles?: number; wait: 'none' | 'done' },
): Promise<void> {
  const { leaderboardText } = await import('./view/leaderboard.js');
  const { terminal } = context;
  const client = await context.connect();
  const started = await client.startBattleRun({ judge, battles, models: models.length > 0 ? models : undefined });
  terminal.print(
    `Started ${started.run_id}: ${counted(started.battles, 'battle')}, judged by ${oneLine(started.judge)}`,
  );
  if (wait === 'none') return terminal.result(started);

  const ended = await untilEnded(context, client, started);
  const board = await client.leaderboard({ judge: 'model' });
  if (ended.skipped > 0 && ended.status === 'done')
    terminal.warn(`${ended.skipped} had no verdict. The last: ${ended.reason}`);
  terminal.result(ended, ended.judged > 0 ? (colors) => `\n${leaderboardText(board, colors)}` : undefined);
  if (ended.status !== 'done') throw new RunFailed(`${ended.run_id} is ${ended.status}. ${ended.reason ?? ''}`.trim());
}

async function runs(context: Context): Promise<void> {
  const all = await (await context.connect()).listBattleRuns();
  const rows = all.map(({ run_id, status, judged, battles, judge, started_at, reason }) =>
    [run_id, status, `${judged} of ${battles}`, judge, age(started_at), reason ?? ''].map(oneLine),
  );
  context.terminal.result(all, ({ bold }) =>
    table([['ID', 'STATUS', 'JUDGED', 'JUDGE', 'STARTED', 'NOTE'].map(bold), ...rows]),
  );
}

async function cancel(context: Context, runId: string): Promise<void> {
  const client = await context.connect();
  const ended = await untilEnded(context, client, await client.cancelBattleRun(runId));
  context.terminal.result(
    ended,
    () => `${ended.run_id} is ${ended.status}. Its ${counted(ended.judged, 'verdict')} stay.`,
  );
}

function untilEnded({ terminal, host, slipway }: Context, client: SlipwayClient, run: BattleRun): Promise<BattleRun> {
  const interrupt = host.catchInterrupt();
  const stepOf = ({ judged, skipped, battles }: BattleRun): number =>
    Math.floor((PROGRESS_LINES * (judged + skipped)) / battles);
  const follow = async (): Promise<BattleRun> => {
    while (run.status === 'running') {
      if (interrupt.aborted)
        throw new Interrupted(`The run goes on. Stop it with \`${slipway} battles cancel ${run.run_id}\`.`);
      await sleep(POLL_MS);
      const before = stepOf(run);
      run = await client.battleRun(run.run_id);
      if (stepOf(run) > before) terminal.print(`${run.judged + run.skipped} of ${run.battles}`);
    }
    return run;
  };
  return warnIfStalled(client, (message) => terminal.warn(message), follow());
}
