// Checks or formats the Python, with the settings in pyproject.toml. It installs its tools into Slipway's cache.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { build, hasBuild } from './compile.js';
import { ensureDependencies } from './dependencies.js';
import { checkSystem, ROOT, runScript, say } from './project.js';

const RUFF = '0.16.9';
const MYPY = '1.20.0';
const LINTERS = {
  name: 'python-linters',
  version: `ruff${RUFF}-mypy${MYPY}`,
  specs: ['python=3.12', `ruff=${RUFF}`, `mypy=${MYPY}`],
};

/** @type {Record<string, [program: string, ...args: string[]][]>} */
const TASKS = {
  check: [['ruff', 'format', '--no-cache', '--check'], ['ruff', 'check', '--no-cache'], ['mypy']],
  format: [
    ['ruff', 'check', '--no-cache', '--quiet', '--select', 'I', '--fix-only'],
    ['ruff', 'format', '--no-cache', '--quiet'],
  ],
};

runScript(async () => {
  const commands = TASKS[process.argv[2] ?? ''];
  if (!commands) throw new Error(`Name one of these tasks: ${Object.keys(TASKS).join(', ')}.`);
  checkSystem();
  ensureDependencies();
  // Only the installer is needed, so a stale build will do.
  if (!hasBuild()) await build({ checkTypes: false });
  const { ensurePackage } = await import(new URL('../dist/adapters/tools/index.js', import.meta.url).href);
  const prefix = await ensurePackage(LINTERS, { onLine: say });
  for (const [program, ...args] of commands) {
    const { status, error } = spawnSync(join(prefix, 'bin', program), args, { cwd: ROOT, stdio: 'inherit' });
    if (error) throw error;
    if (status !== 0) process.exitCode = 1;
  }
});
