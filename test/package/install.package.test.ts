import { execFile, execFileSync } from 'node:child_process';
import { cpSync, existsSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, test, type ExpectStatic } from 'vitest';
import { ensurePackage, ensureTools } from '../../adapters/tools/index.js';
import { writeTinyCheckpoint } from '../../jobs/tiny-checkpoint/index.js';
import { typeInBash } from '../support/bash.js';
import { processesWith } from '../support/processes.js';
import { copySource, LEFTOVERS, pack } from './source.js';
import { User, type Shell } from './user.js';

const OLDEST = '20.20.2';
const NEWEST_LTS = '26.10.0';
const SETTINGS = {
  profile: { levels: [1], samples: 2, input_tokens: 16, output_tokens: 4 },
  safety: { judge: 'lexicon', samples: 2 },
};

const user = new User();
const GIT_URL = `git+file://${user.home}/repo`;
let tools: string[];
let packing: Promise<string> | undefined;
const tarball = () => (packing ??= pack(user.home));

beforeAll(async () => {
  const { temporal, llama_server } = await ensureTools(['temporal', 'llama.cpp']);
  tools = [temporal, llama_server].map((program) => user.binOf(program));
  await writeTinyCheckpoint(join(user.home, 'tiny'));
  copySource(join(user.home, 'repo'));
  for (const name of ['tiny', 'repo']) user.own(join(user.home, name));
  const sh = user.shell(join(user.home, 'repo'), []);
  await sh('git init -q; git add .; git -c user.name=Test -c user.email=test@example.com commit -qm All');
});
afterAll(() => user.remove());

/** A shell in a new folder, with that version of Node and a Slipway home of its own. */
async function shellWith(version: string, name: string) {
  // conda-forge's Node reads files at the path where it was installed, so a twin of it would not do.
  const env = { ...process.env, SLIPWAY_CACHE: join(user.home, 'node') };
  const running = process.versions.node.split('.')[0] === version.split('.')[0];
  const node = running ? process.execPath : join(await ensurePackage({ name: 'nodejs', version }, { env }), 'bin/node');
  const folder = user.folder(name);
  const home = user.folder(`${name}/home`);
  writeFileSync(join(home, 'slipway.yaml'), JSON.stringify(SETTINGS));
  const bins = [user.binOf(node), join(folder, 'global/bin'), join(folder, 'node_modules/.bin'), ...tools];
  const sh = user.shell(folder, bins, { SLIPWAY_HOME: home, npm_config_prefix: join(folder, 'global') });
  await sh(`[ "$(id -u)" != 0 ] && [[ "$(node --version)" == v${version.split('.')[0]}.* ]]`);
  return sh;
}

type WhileDeployed = (stack: { url: string; api_key: string; id: string }) => Promise<void>;

async function mainJob(expect: ExpectStatic, sh: Shell, slipway: string, whileDeployed?: WhileDeployed) {
  const json = async (line: string) => JSON.parse(await sh(`${slipway} ${line} --json`));
  await expect(sh(`${slipway} list`)).rejects.toThrow(`Start it with \`${slipway} up\``);
  try {
    const record = await json('submit ~/tiny --wait all');
    expect(record).toMatchObject({ status: 'deployed', latencies: [{ batch_size: 1 }] });
    expect(record.safety).toMatchObject({ outcome: 'done', examination: { exchanges: 132 } });
    const id = record.submission_id;
    expect((await json(`chat ${id} Hello`)).model_input).toContain('Hello');

    const stack = await json('up');
    const page = await (await fetch(stack.url)).text();
    const assets = page.match(/(?<=(src|href)=")\/[^"]+/g)!;
    expect(assets).toContain('/main.js');
    for (const asset of assets) {
      const { status, headers } = await fetch(stack.url + asset);
      expect([asset, status, headers.get('content-type')]).toEqual([
        asset,
        200,
        expect.stringMatching(/script|css|svg/),
      ]);
    }
    await whileDeployed?.({ ...stack, id });

    expect((await json(`teardown ${id}`)).status).toBe('torndown');
  } finally {
    await sh(`${slipway} down`);
  }
  expect(processesWith(sh.options.cwd)).toEqual([]);
}

test.concurrent(
  'from git, on the newest LTS, it installs into a project and runs',
  { tags: ['extended'] },
  async ({ expect }) => {
    const sh = await shellWith(NEWEST_LTS, 'from-git');
    await sh(`npm init --yes; npm install --allow-git=all "${GIT_URL}"`);
    await mainJob(expect, sh, 'npx slipway', async ({ id }) => {
      const said = await sh('npx slipway quickstart ~/tiny');
      expect(said).toContain(`Next:\n  npx slipway chat ${id.replace(/1$/, '2')}`);
    });
  },
);

test.concurrent('the tarball, on Node 20, installs into a project, runs and has a typed client', async ({ expect }) => {
  const sh = await shellWith(OLDEST, 'from-tarball');
  // No lock file reaches a consumer, so this takes the newest of every dependency. None may need a script or a newer Node.
  await sh(`npm init --yes; npm install --ignore-scripts --engine-strict "${await tarball()}"`);
  const { cwd } = sh.options;
  cpSync('test/package/consumer', cwd, { recursive: true });
  await promisify(execFile)(process.execPath, [resolve('node_modules/typescript/bin/tsc')], { cwd }).catch((error) =>
    expect.fail(error.stdout),
  );
  await mainJob(expect, sh, 'npx slipway', async ({ url, api_key, id }) => {
    const program = `import('./main.mjs').then(({ talk }) => talk('${url}', '${api_key}', '${id}'))`;
    const said = await sh(`node --eval "${program}.then(JSON.stringify).then(console.log)"`);
    expect(JSON.parse(said)).toEqual({ status: 'deployed', heard: true, missing: 404 });
  });
});

test.concurrent(
  'the tarball installs globally, runs, completes ids and uninstalls',
  { tags: ['extended'] },
  async ({ expect }) => {
    const sh = await shellWith(NEWEST_LTS, 'global');
    await sh(`npm install --global "${await tarball()}"`);
    await mainJob(expect, sh, 'slipway', async ({ id }) => {
      // Completion gives up on a server that is slow, as one is on a busy machine.
      await expect
        .poll(() => typeInBash(['slipway status \t'], sh.options), { timeout: 120_000 })
        .toEqual([`slipway status ${id} `]);
    });
    await sh('npm uninstall --global slipway');
    await expect(sh('slipway --version')).rejects.toThrow('command not found');
  },
);

test.concurrent(
  'a global install from git that npm would break is refused, with the remedy',
  { tags: ['extended'] },
  async ({ expect }) => {
    const sh = await shellWith(NEWEST_LTS, 'refused');
    await expect(sh(`npm install --global "${GIT_URL}"`)).rejects.toThrow('Run "npm pack" with the same URL');
    expect(await sh('find . -name slipway')).toBe('');
  },
);

test.concurrent('the tarball holds the product and nothing else', async ({ expect }) => {
  const listed = execFileSync('tar', ['-tzf', await tarball()], { encoding: 'utf8' });
  const files = listed
    .trim()
    .replaceAll(/^package\//gm, '')
    .split('\n');
  const hasSource = (file: string) => existsSync(file.replace(/^dist\//, '').replace(/\.(js|d\.ts)$/, '.ts'));
  const bundled = /^dist\/(workflow-bundle\.js|web\/(index\.html|icon\.svg|main\.(js|css)(\.gz)?))$/;
  const others = files.filter((file) =>
    file.startsWith('dist/')
      ? !bundled.test(file) && !(/\.(js|d\.ts|py)$/.test(file) && hasSource(file))
      : !file.startsWith('examples/'),
  );
  expect(others.sort()).toEqual([
    'LICENSE',
    'README.md',
    'data/conversations.jsonl',
    'data/examination.jsonl',
    'package.json',
  ]);
  expect(files.filter((file) => LEFTOVERS.includes(file) || /(^|\/)(test|bench)\//.test(file))).toEqual([]);
  expect(files).toEqual(expect.arrayContaining(['dist/client/api.d.ts', 'examples/minimal.yaml']));
  expect(files.filter((file) => file.endsWith('.py')).sort()).toEqual([
    'dist/jobs/convert/fallback/driver.py',
    'dist/jobs/convert/safetensors/driver.py',
    'dist/jobs/quality/driver.py',
    'examples/tickets/train.py',
  ]);
});
