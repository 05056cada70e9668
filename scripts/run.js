// What `npm start`, `npm test` and the like run: it sets a fresh clone up, then hands over to the task.
// These scripts run before anything is installed, so they are plain JavaScript and load packages only when needed.
import { spawn } from 'node:child_process';
import { constants } from 'node:os';
import { join } from 'node:path';
import { build, buildBench, isBuildStale } from './compile.js';
import { ensureDependencies } from './dependencies.js';
import { checkSystem, ROOT, runScript, say } from './project.js';

const VITEST = join(ROOT, 'node_modules/vitest/vitest.mjs');

/** @type {Record<string, { command?: string[], cwd?: string, prepare?: () => Promise<void> }>} */
const TASKS = {
  setup: {},
  // npm runs scripts in the project's root, but a relative path means what it meant where the user typed it.
  start: { command: [join(ROOT, 'dist/cli/main.js'), 'quickstart'], cwd: process.env.INIT_CWD ?? process.cwd() },
  test: { command: [VITEST, 'run', '--project', 'quick'] },
  'test:all': { command: [join(ROOT, 'test/all.js')], prepare: buildBench },
  'test:integration': { command: [VITEST, 'run', '--project', 'integration'] },
  'test:durability': { command: [VITEST, 'run', '--project', 'durability'] },
  'test:python': { command: [VITEST, 'run', '--project', 'python'] },
  'test:real': { command: [VITEST, 'run', '--project', 'real'] },
  'test:browser': { command: [VITEST, 'run', '--project', 'browser'] },
  'test:services': { command: [VITEST, 'run', '--project', 'services'] },
  'test:package': { command: [VITEST, 'run', '--project', 'package'] },
  'test:cluster': { command: [join(ROOT, 'test/cluster/harness/main.js')], prepare: buildBench },
  'test:kserve': { command: [join(ROOT, 'test/cluster/harness/kserve.js')], prepare: buildBench },
  'test:vllm': { command: [VITEST, 'run', '--project', 'vllm'] },
  'test:gpu': { command: [VITEST, 'run', '--project', 'gpu', '--reporter', 'verbose'] },
  bench: { command: [join(ROOT, 'dist/bench/main.js')], prepare: buildBench },
  docs: { command: [join(ROOT, 'dist/scripts/docs/main.js')], prepare: buildBench },
  chaos: { command: [join(ROOT, 'dist/test/chaos/main.js')], prepare: buildBench },
};

runScript(async () => {
  const [name = '', ...args] = process.argv.slice(2);
  const task = TASKS[name];
  if (!task) throw new Error(`Name one of these tasks: ${Object.keys(TASKS).join(', ')}.`);
  checkSystem();
  ensureDependencies();
  if (isBuildStale()) await build({ checkTypes: false });
  await task.prepare?.();
  const { ensureTools } = await import(new URL('../dist/adapters/tools/index.js', import.meta.url).href);
  await ensureTools(['temporal', 'llama.cpp'], { onLine: say });
  if (task.command) process.exitCode = await handOver([...task.command, ...args], task.cwd ?? ROOT);
});

/**
 * Runs Node with `args` to its end, passes signals on, and gives its exit code.
 * @param {string[]} args
 * @param {string} cwd
 * @returns {Promise<number>}
 */
function handOver(args, cwd) {
  const child = spawn(process.execPath, args, { cwd, stdio: 'inherit' });
  for (const signal of /** @type {const} */ (['SIGINT', 'SIGTERM', 'SIGHUP'])) {
    process.on(signal, () => child.kill(signal));
  }
  return new Promise((resolve, reject) => {
    child.on('error', reject);
    child.on('exit', (code, signal) => resolve(signal ? 128 + constants.signals[signal] : (code ?? 1)));
  });
}
