import type { Command } from 'commander';
import { addLabel, addStatuses, wholeNumber } from '../support/arguments.js';
import { EXAMPLE_ID, waitOption, withId, type Define } from '../support/command.js';

export function lookCommands(program: Command, define: Define): void {
  program.commandsGroup('Look:');
  define(
    'open',
    'Open the console in a browser, signed in',
    ['', '--no-browser'],
    async () => (await import('../access/open.js')).open,
  ).option('--no-browser', 'only print the link');
  define(
    'list',
    'List submissions, newest first',
    ['', '--status deployed,pending', '--label run=0412 --limit 10 --json'],
    async () => (await import('../submission/list.js')).list,
  )
    .option('--status <status>', 'only these statuses; may be repeated or separated by commas', addStatuses)
    .option('--label <key=value>', 'only those with this label; may be repeated', addLabel)
    .option('--limit <count>', 'at most this many (default: all)', wholeNumber(1));
  withId(
    define(
      'status',
      "Show a submission's record",
      [EXAMPLE_ID, `${EXAMPLE_ID} --json | jq .latency_check`],
      async () => (await import('../submission/status.js')).status,
    ),
  );
  withId(
    define(
      'watch',
      'Follow a run, and exit as submit does',
      [EXAMPLE_ID, `${EXAMPLE_ID} --wait all`],
      async () => (await import('../submission/submit.js')).watch,
    ),
  ).addOption(waitOption(['deployed', 'all']));
  withId(
    define(
      'logs',
      "Print a submission's log",
      [EXAMPLE_ID, `${EXAMPLE_ID} -f`],
      async () => (await import('../submission/logs.js')).logs,
    ),
  ).option('-f, --follow', 'keep printing until the status is final');
  define(
    'capacity',
    'Show the limits, what holds each slot, and who waits',
    ['', '--json | jq .claims'],
    async () => (await import('../capacity/capacity.js')).capacity,
  );
}
