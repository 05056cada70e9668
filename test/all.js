// `npm run test:all`: every suite but the quick tier, overlapped so that two cores stay busy.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { parseArgs } from 'node:util';
import { shutdownSignal } from '../dist/adapters/system/shutdown.js';
import { ROOT, runScript, say } from '../scripts/project.js';
import { obstacleToCluster } from './cluster/harness/machine.js';

const { values: flags } = parseArgs({ options: { 'skip-extended': { type: 'boolean' } } });
const filter = flags['skip-extended'] ? ['--tags-filter=!extended'] : [];
/** More failures than this are no accident of a crowded machine. */
const MOST_RERUN = 3;
const interrupted = shutdownSignal();
/** @type {{ name: string, outcome: string, failed?: boolean }[]} */
const results = [];

runScript(async () => {
  // In one pool, no suite's last file leaves a core idle. With a fourth worker, more is lost to polling than gained.
  await pool(['browser', 'durability', 'integration', 'services'], { workers: 3 });
  // The cluster's tests mostly wait, and allow a reply a minute, so anything may run beside them.
  await Promise.all([cluster(), others()]);
  say('');
  for (const { name, outcome } of results) say(`${name}: ${outcome}`);
  if (filter.length > 0) say('The tests that are tagged extended were SKIPPED.');
  if (interrupted.aborted) throw new Error('Interrupted, so not every suite has run.');
  if (results.some(({ failed }) => failed)) throw new Error('Not every suite passed. Their output is above.');
});

async function others() {
  await step('chaos', [process.execPath, 'dist/test/chaos/main.js']);
  // Real models would make the latency checks of the first pool fail, so they come after it.
  await pool(['real', 'package', 'python'], { workers: 3, nice: true });
}

async function cluster() {
  // With CI set, a cluster that cannot start is a failure, which its harness reports.
  const obstacle = process.env.CI ? undefined : obstacleToCluster();
  const skipped = process.env.SKIP_CLUSTER_TESTS ? 'SKIP_CLUSTER_TESTS is set.' : obstacle;
  if (skipped) results.push({ name: 'cluster', outcome: `SKIPPED, since ${skipped}` });
  else await step('cluster', [process.execPath, 'test/cluster/harness/main.js', ...filter], { holdOutput: true });
}

/** Three rigs on two cores can starve one, so a file that fails runs once more alone. The summary shows both runs. */
async function pool(suites, { workers, nice = false }) {
  const folder = mkdtempSync(join(tmpdir(), 'slipway-failed-'));
  const env = { ...process.env, FAILED_FILES: join(folder, 'files.json') };
  const vitest = (...args) => [
    ...(nice ? ['nice'] : []),
    process.execPath,
    'node_modules/vitest/vitest.mjs',
    'run',
    '--reporter=default',
    '--reporter=./test/support/suite-times.ts',
    '--reporter=./test/support/failed-files.ts',
    ...filter,
    ...suites.map((suite) => `--project=${suite}`),
    ...args,
  ];
  const first = await step(suites.join(', '), vitest(`--maxWorkers=${workers}`), { env });
  const files = existsSync(env.FAILED_FILES) ? JSON.parse(readFileSync(env.FAILED_FILES, 'utf8')) : [];
  if (first?.failed && files.length > 0 && files.length <= MOST_RERUN) {
    const name = `${files.map((file) => basename(file)).join(', ')}, again and alone`;
    first.failed = (await step(name, vitest('--maxWorkers=1', ...files), { env }))?.failed;
  }
  rmSync(folder, { recursive: true });
}

/** With `holdOutput`, all that it prints comes at the end, and not amid another suite's lines. */
async function step(name, [program, ...args], { holdOutput = false, env = process.env } = {}) {
  if (interrupted.aborted) return;
  say(`\n== Starting ${name}`);
  const began = Date.now();
  const output = holdOutput ? 'pipe' : 'inherit';
  const child = spawn(program, args, { cwd: ROOT, env, stdio: ['ignore', output, output] });
  const held = [];
  for (const stream of [child.stdout, child.stderr]) stream?.on('data', (data) => held.push(data));
  interrupted.addEventListener('abort', () => child.kill('SIGTERM'));
  const [code] = await once(child, 'close');
  if (holdOutput) say(`\n== The output of ${name}`);
  for (const data of held) process.stdout.write(data);
  const seconds = Math.round((Date.now() - began) / 1000);
  results.push({ name, outcome: `${code === 0 ? 'passed' : 'FAILED'} in ${seconds} s`, failed: code !== 0 });
  return results.at(-1);
}
