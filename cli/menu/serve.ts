import type { Command } from 'commander';
import { EXAMPLE_ID, examples, withId, type Define } from '../support/command.js';

export function serveCommands(program: Command, define: Define): void {
  program.commandsGroup('Serve:');
  withId(
    define(
      'chat',
      'Talk to a deployed model, by its id or an alias',
      [
        EXAMPLE_ID,
        `${EXAMPLE_ID} "Name three rivers."`,
        `${EXAMPLE_ID} --memory "You are a pirate." < question.txt`,
        'production --show-input --candidates',
      ],
      async () => (await import('../inference/chat.js')).chat,
    ),
  )
    .argument('[message]', 'one message; without it, piped input or an interactive conversation')
    .option('--memory <text>', 'who the bot is: the system message')
    .option('--preview', 'talk to a pending model as soon as it is verified, before its latency check')
    .option('--show-input', 'also print exactly what the model was given')
    .option('--candidates', 'also print every sampled reply, with its score');
  withId(
    define(
      'predict',
      "Get a reward model's or classifier's scores",
      [`${EXAMPLE_ID} "What a kind answer."`, `${EXAMPLE_ID} "Where is Porto?" --pair "Porto is in Portugal."`],
      async () => (await import('../inference/predict.js')).predict,
    ),
  )
    .argument('[text]', 'the text to score; without it, piped input')
    .option('--pair <text>', 'a second text, for a model that scores pairs');

  const load = (): Promise<typeof import('../inference/alias.js')> => import('../inference/alias.js');
  const alias = program
    .command('alias')
    .description('Point a lasting name at a model, and roll it back')
    .addHelpText('after', examples([`alias set production ${EXAMPLE_ID}`, 'alias rollback production']));
  const named = (command: Command): Command => command.argument('<name>', 'the alias, such as production');
  const moves = [
    withId(
      named(
        define(
          'set',
          'Send its traffic to a model',
          [`production ${EXAMPLE_ID}`],
          async () => (await load()).set,
          alias,
        ),
      ),
    ),
    named(
      define(
        'rollback',
        'Undo its last move; again, the one before',
        ['production'],
        async () => (await load()).rollback,
        alias,
      ),
    ),
    named(define('remove', 'Let it lead nowhere', ['staging'], async () => (await load()).remove, alias)),
  ];
  for (const command of moves) command.option('--reason <text>', 'why, for the record');
  define('list', 'List aliases', [''], async () => (await load()).list, alias);
  named(define('history', 'Show its moves', ['production'], async () => (await load()).history, alias));

  withId(
    define('pin', 'Protect a model from deactivation and teardown', [EXAMPLE_ID], async () =>
      (await load()).pinCommand('pin'),
    ),
  );
  withId(define('unpin', 'Take that protection away', [EXAMPLE_ID], async () => (await load()).pinCommand('unpin')));
}
