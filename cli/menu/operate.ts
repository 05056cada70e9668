import type { Command } from 'commander';
import { MAX_REPLICAS } from '../../domain/submission/signals.js';
import { wholeNumber } from '../support/arguments.js';
import { EXAMPLE_ID, EXAMPLE_MODEL, examples, MODEL, QUANTIZATION, withId, type Define } from '../support/command.js';

export function operateCommands(program: Command, define: Define): void {
  program.commandsGroup('Operate:');
  withId(
    define(
      'scale',
      "Change a deployed model's replicas, in a cluster",
      [`${EXAMPLE_ID} 3`],
      async () => (await import('../capacity/scale.js')).scale,
    ),
  ).argument('<replicas>', 'how many, within the capacity', wholeNumber(1, MAX_REPLICAS));
  define(
    'up',
    'Start the local stack, and bring deployed models back',
    ['', '--config ./slipway.yaml', '--json | jq -r .api_key'],
    async () => (await import('../stack/up.js')).up,
  );
  define('down', 'Stop the local stack and its models', [''], async () => (await import('../stack/up.js')).down);
  define(
    'doctor',
    'Check what is installed, reachable and wrong',
    ['', '--json | jq .tools'],
    async () => (await import('../stack/doctor.js')).doctor,
  );
  const keys = program
    .command('keys')
    .description('Make, list and revoke API keys')
    .addHelpText('after', examples(['keys create ines', 'keys list']));
  const keyCommands = (): Promise<typeof import('../access/keys.js')> => import('../access/keys.js');
  define(
    'create',
    'Make a key, and print it once',
    ['ines', 'ops --role admin', 'shop --role inference'],
    async () => (await keyCommands()).create,
    keys,
  )
    .argument('<developer>', 'whose it is: the developer_uid of its submissions')
    .option('--role <role>', 'admin, developer or inference', 'developer');
  define('list', 'List keys', [''], async () => (await keyCommands()).list, keys);
  define('revoke', 'Revoke a key', ['key_5f2c9a01b7e3'], async () => (await keyCommands()).revoke, keys).argument(
    '<id>',
    "the key's id",
  );
  define(
    'convert',
    'Convert a model to GGUF, with no stack',
    [`${EXAMPLE_MODEL} --out ./smol`, './checkpoints/sft-0412 --out ./sft-0412-gguf'],
    async () => (await import('../checkpoint/convert.js')).convert,
  )
    .argument('<model>', MODEL)
    .requiredOption('--out <place>', 'a folder or s3://bucket/prefix for the model and manifest.json')
    .option('--quantization <type>', QUANTIZATION);
  define(
    'worker',
    'Run the Temporal worker in the foreground',
    ['--config /etc/slipway.yaml'],
    async () => (await import('../stack/roles.js')).worker,
  ).option('--ready-file <file>', 'a file to write once the worker is running');
  define(
    'server',
    'Run the HTTP server in the foreground',
    ['', '--port 8080'],
    async () => (await import('../stack/roles.js')).server,
  )
    .option('--host <address>', 'the address to listen on (default: the setting server.host)')
    .option('--port <port>', 'the port to listen on (default: the setting server.port)', wholeNumber(0, 65_535));
}
