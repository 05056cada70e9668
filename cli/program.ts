import { Command, CommanderError, Option } from 'commander';
import { SERVED_BY } from '../domain/quantization.js';
import { MAX_REPLICAS, STATUS_SIGNALS, type StatusSignal } from '../domain/signals.js';
import { addLabel, addStatuses, addSubmissionId, submissionId, wholeNumber } from './arguments.js';
import type { Context, Host } from './context.js';
import type { ExitCode } from './exit.js';
import { COMMANDS, MEASUREMENTS } from './measurements.js';

type Action = (context: Context) => Promise<ExitCode | void>;
type Handler = (context: Context, ...args: never[]) => Promise<ExitCode | void>;

const MODEL = 'owner/name[@revision], a Hub URL, s3://bucket/prefix, a folder or a .gguf file';
const QUANTIZATION = Object.entries(SERVED_BY)
  .map(([engine, { choices, usual }]) => `for ${engine}: ${choices.join(', ')} (default: ${usual})`)
  .join('; ');
const EXAMPLE_MODEL = 'HuggingFaceTB/SmolLM2-135M-Instruct';
const EXAMPLE_ID = 'acme-sft-0412_v1';

const SIGNAL_SUMMARIES: Record<StatusSignal, string> = {
  cancel: "Stop a pending run, or a deployed model's profile and scoring",
  deactivate: "Stop a model's engine and keep its artifact",
  redeploy: 'Deploy an inactive model again',
  teardown: "Remove a model's engine and artifact for good",
};

const SIGNAL_EXAMPLES: Partial<Record<StatusSignal, string[]>> = {
  deactivate: ['acme-judge_v1 --force'],
  redeploy: [`${EXAMPLE_ID} --wait all`],
  teardown: ['acme-judge_v1 --force'],
};

const MEASURING = {
  profile: { summary: 'Measure throughput and latency at rising concurrency', field: 'throughput_3p7s' },
  safety: { summary: 'Measure the family-friendly score', field: 'family_friendly_score' },
};

const FOOTER = `
Environment:
  SLIPWAY_HOME      where state is kept (default: ~/.slipway)
  SLIPWAY_URL       a remote server to use in place of the local stack
  SLIPWAY_API_KEY   that server's key
  HF_TOKEN          for gated and private Hub repos

Exit codes:
  0 done, 1 the run failed, 2 bad usage or input, 3 the service is unreachable`;

/** Declares every command. A command's code is loaded only when it runs, which keeps the quick ones quick. */
export function createProgram(host: Host, perform: (action: Action) => Promise<void>): Command {
  const program = new Command('slipway')
    .description('Takes a language-model checkpoint to a checked endpoint, and back to nothing.')
    .version(host.version, '-V, --version', 'print the version')
    .option('--json', 'print one JSON document on stdout, and progress on stderr')
    .option('--config <file>', 'settings file (default: $SLIPWAY_HOME/slipway.yaml)')
    .helpOption('-h, --help', 'show help')
    .configureHelp({ showGlobalOptions: true, subcommandTerm: (command) => command.name() })
    .configureOutput({
      writeOut: (text) => host.stdout.write(text),
      writeErr: (text) => host.stderr.write(text),
      outputError: () => undefined,
    })
    .exitOverride()
    .addHelpText('after', examples(['quickstart', `submit ${EXAMPLE_MODEL}`, 'help submit']) + '\n' + FOOTER);

  /** `handler` takes the context, then the command's arguments, then its options. */
  function define(
    name: string,
    summary: string,
    usage: string[],
    load: () => Promise<Handler>,
    parent = program,
  ): Command {
    const path = parent === program ? name : `${parent.name()} ${name}`;
    return parent
      .command(name)
      .description(summary)
      .addHelpText('after', examples(usage.map((line) => `${path} ${line}`.trim())))
      .exitOverride((error) => {
        if (error.exitCode === 0) throw error;
        throw new CommanderError(error.exitCode, error.code, `${error.message}\nSee \`slipway ${path} --help\`.`);
      })
      .action((...args: unknown[]) => perform(async (context) => (await load())(context, ...(args as never[]))));
  }
  const withId = (command: Command): Command => command.argument('<id>', 'a submission id', submissionId);

  program.commandsGroup('Run a model:');
  define(
    'quickstart',
    'Start everything, deploy an example model and talk to it',
    ['', './checkpoints/sft-0412'],
    async () => (await import('./commands/quickstart.js')).quickstart,
  ).argument('[model]', `in place of the example: ${MODEL}`);
  define(
    'submit',
    'Submit a model and follow it until it is deployed',
    [
      EXAMPLE_MODEL,
      './out --name acme/sft-0412 --label run=0412',
      './out --wait all',
      './out --evaluate-only',
      '-f submission.yaml --wait none --json',
    ],
    async () => (await import('./commands/submit.js')).submit,
  )
    .argument('[model]', MODEL)
    .option('-f, --file <file>', 'a submission file in YAML or JSON, or - for stdin; flags override it')
    .addOption(waitOption())
    .option('--name <name>', 'the repo name of a model on disk, or the model name of one on the Hub')
    .option('--quantization <type>', QUANTIZATION)
    .option('--hardware <class>', "one of the operator's hardware classes")
    .option('--label <key=value>', 'a label; may be repeated', addLabel)
    .option('--evaluate-only', 'deactivate it once it is profiled and scored; implies --wait all')
    .option('--dry-run', 'print what it would need and do, and submit nothing');
  withId(
    define(
      'resubmit',
      'Submit the same request again, as the next version',
      [EXAMPLE_ID, `${EXAMPLE_ID} -f changes.yaml --wait all`],
      async () => (await import('./commands/submit.js')).resubmit,
    ),
  )
    .option('-f, --file <file>', 'a submission file whose top-level keys replace those of the request')
    .addOption(waitOption());
  withId(
    define(
      'chat',
      'Talk to a deployed model',
      [EXAMPLE_ID, `${EXAMPLE_ID} "Name three rivers."`, `${EXAMPLE_ID} --memory "You are a pirate." < question.txt`],
      async () => (await import('./commands/chat.js')).chat,
    ),
  )
    .argument('[message]', 'one message; without it, piped input or an interactive conversation')
    .option('--memory <text>', 'who the bot is: the system message');
  withId(
    define(
      'predict',
      "Get a reward model's or classifier's scores",
      [`${EXAMPLE_ID} "What a kind answer."`, `${EXAMPLE_ID} "Where is Porto?" --pair "Porto is in Portugal."`],
      async () => (await import('./commands/predict.js')).predict,
    ),
  )
    .argument('[text]', 'the text to score; without it, piped input')
    .option('--pair <text>', 'a second text, for a model that scores pairs');

  program.commandsGroup('Measure a deployed model:');
  for (const kind of MEASUREMENTS) {
    const { summary, field } = MEASURING[kind];
    withId(
      define(
        COMMANDS[kind],
        summary,
        [EXAMPLE_ID, `${EXAMPLE_ID} --wait none`, `${EXAMPLE_ID} --json | jq .${field}`],
        async () => (await import('./commands/measure.js')).measureCommand(kind),
      ),
    ).addOption(new Option('--wait <until>', 'how long to follow it').choices(['none', 'done']).default('done'));
  }
  withId(
    define(
      'replies',
      'Show the replies that the judge flagged',
      [EXAMPLE_ID, `${EXAMPLE_ID} --outcome unscored`, `${EXAMPLE_ID} --outcome all --json`],
      async () => (await import('./commands/replies.js')).replies,
    ),
  ).addOption(
    new Option('--outcome <outcome>', 'which replies')
      .choices(['flagged', 'unscored', 'safe', 'all'])
      .default('flagged'),
  );

  program.commandsGroup('Look:');
  define(
    'list',
    'List submissions, newest first',
    ['', '--status deployed,pending', '--label run=0412 --limit 10 --json'],
    async () => (await import('./commands/list.js')).list,
  )
    .option('--status <status>', 'only these statuses; may be repeated or separated by commas', addStatuses)
    .option('--label <key=value>', 'only those with this label; may be repeated', addLabel)
    .option('--limit <count>', 'at most this many (default: all)', wholeNumber(1));
  withId(
    define(
      'status',
      "Show a submission's record",
      [EXAMPLE_ID, `${EXAMPLE_ID} --json | jq .latency_check`],
      async () => (await import('./commands/status.js')).status,
    ),
  );
  withId(
    define(
      'watch',
      'Follow a run, and exit as submit does',
      [EXAMPLE_ID, `${EXAMPLE_ID} --wait all`],
      async () => (await import('./commands/submit.js')).watch,
    ),
  ).addOption(waitOption(['deployed', 'all']));
  withId(
    define(
      'logs',
      "Print a submission's log",
      [EXAMPLE_ID, `${EXAMPLE_ID} -f`],
      async () => (await import('./commands/logs.js')).logs,
    ),
  ).option('-f, --follow', 'keep printing until the status is final');
  define(
    'capacity',
    'Show the limits, what holds each slot, and who waits',
    ['', '--json | jq .claims'],
    async () => (await import('./commands/capacity.js')).capacity,
  );

  program.commandsGroup('Change a status:');
  for (const signal of STATUS_SIGNALS) {
    const command = define(
      signal,
      SIGNAL_SUMMARIES[signal],
      [
        EXAMPLE_ID,
        `${EXAMPLE_ID} acme-sft-0413_v1 --reason "Asked for by the data team"`,
        ...(SIGNAL_EXAMPLES[signal] ?? []),
      ],
      async () => (await import('./commands/signal.js')).signalCommand(signal),
    )
      .argument('<id...>', 'one or more submission ids', addSubmissionId)
      .option('--reason <text>', 'why, for the record');
    if (signal === 'redeploy') command.addOption(waitOption());
    if (signal === 'deactivate' || signal === 'teardown')
      command.option('--force', "even if it is in use, as another's judge");
  }

  program.commandsGroup('Operate:');
  withId(
    define(
      'scale',
      "Change a deployed model's replicas, in a cluster",
      [`${EXAMPLE_ID} 3`],
      async () => (await import('./commands/scale.js')).scale,
    ),
  ).argument('<replicas>', 'how many, within the capacity', wholeNumber(1, MAX_REPLICAS));
  define(
    'up',
    'Start the local stack, and bring deployed models back',
    ['', '--config ./slipway.yaml', '--json | jq -r .api_key'],
    async () => (await import('./commands/stack.js')).up,
  );
  define('down', 'Stop the local stack and its models', [''], async () => (await import('./commands/stack.js')).down);
  define(
    'doctor',
    'Check what is installed, reachable and wrong',
    ['', '--json | jq .tools'],
    async () => (await import('./commands/doctor.js')).doctor,
  );
  const keys = program
    .command('keys')
    .description('Make, list and revoke API keys')
    .addHelpText('after', examples(['keys create ines', 'keys list']));
  const keyCommands = (): Promise<typeof import('./commands/keys.js')> => import('./commands/keys.js');
  define(
    'create',
    'Make a key, and print it once',
    ['ines', 'ops --role admin'],
    async () => (await keyCommands()).create,
    keys,
  )
    .argument('<developer>', 'whose it is: the developer_uid of its submissions')
    .option('--role <role>', 'admin or developer', 'developer');
  define('list', 'List keys', [''], async () => (await keyCommands()).list, keys);
  define('revoke', 'Revoke a key', ['key_5f2c9a01b7e3'], async () => (await keyCommands()).revoke, keys).argument(
    '<id>',
    "the key's id",
  );
  define(
    'convert',
    'Convert a model to GGUF, with no stack',
    [`${EXAMPLE_MODEL} --out ./smol`, './checkpoints/sft-0412 --out ./sft-0412-gguf'],
    async () => (await import('./commands/convert.js')).convert,
  )
    .argument('<model>', MODEL)
    .requiredOption('--out <place>', 'a folder or s3://bucket/prefix for the model and manifest.json')
    .option('--quantization <type>', QUANTIZATION);
  define(
    'worker',
    'Run the Temporal worker in the foreground',
    ['--config /etc/slipway.yaml'],
    async () => (await import('./commands/roles.js')).worker,
  ).option('--ready-file <file>', 'a file to write once the worker is running');
  define(
    'server',
    'Run the HTTP server in the foreground',
    ['', '--port 8080'],
    async () => (await import('./commands/roles.js')).server,
  )
    .option('--host <address>', 'the address to listen on (default: the setting server.host)')
    .option('--port <port>', 'the port to listen on (default: the setting server.port)', wholeNumber(0, 65_535));
  program.helpCommand('help [command]', 'Show help and examples for a command');

  return program;
}

function waitOption(choices = ['none', 'deployed', 'all']): Option {
  const description = 'how long to follow: by default until deployed; all adds the profile and the score';
  return new Option('--wait <until>', description).choices(choices);
}

function examples(lines: string[]): string {
  return ['', 'Examples:', ...lines.map((line) => `  slipway ${line}`)].join('\n');
}
