import { Option, type Command } from 'commander';
import { COMMANDS, MEASUREMENTS } from '../measurement/state.js';
import { EXAMPLE_ID, withId, type Define } from '../support/command.js';

const MEASURING = {
  profile: { summary: 'Measure throughput and latency at rising concurrency', field: 'throughput_3p7s' },
  safety: { summary: 'Measure the family-friendly score', field: 'family_friendly_score' },
};

export function measureCommands(program: Command, define: Define): void {
  program.commandsGroup('Measure a deployed model:');
  for (const kind of MEASUREMENTS) {
    const { summary, field } = MEASURING[kind];
    withId(
      define(
        COMMANDS[kind],
        summary,
        [EXAMPLE_ID, `${EXAMPLE_ID} --wait none`, `${EXAMPLE_ID} --json | jq .${field}`],
        async () => (await import('../measurement/measure.js')).measureCommand(kind),
      ),
    ).addOption(new Option('--wait <until>', 'how long to follow it').choices(['none', 'done']).default('done'));
  }
  withId(
    define(
      'replies',
      'Show the replies that the judge flagged',
      [EXAMPLE_ID, `${EXAMPLE_ID} --outcome unscored`, `${EXAMPLE_ID} --outcome all --json`],
      async () => (await import('../safety/replies.js')).replies,
    ),
  ).addOption(
    new Option('--outcome <outcome>', 'which replies')
      .choices(['flagged', 'unscored', 'safe', 'all'])
      .default('flagged'),
  );
}
