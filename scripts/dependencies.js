import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { readJson, ROOT, say } from './project.js';

/** There while a first install runs. One that was interrupted may have left half a package, and starts again. */
const UNFINISHED = join(ROOT, 'dist/.installing');

/** Makes node_modules agree with the lock file. One that is in use is updated in place, never emptied. */
export function ensureDependencies() {
  if (!existsSync(join(ROOT, 'node_modules')) || existsSync(UNFINISHED)) {
    say('Installing npm packages (about 450 MB on disk)');
    mkdirSync(dirname(UNFINISHED), { recursive: true });
    writeFileSync(UNFINISHED, '');
    npm('ci');
    rmSync(UNFINISHED);
  } else if (!matchesLockFile()) {
    say('Updating npm packages to match package-lock.json');
    npm('install', '--no-save');
  }
}

function matchesLockFile() {
  return Object.entries(readJson('package-lock.json').packages).every(([path, wanted]) => {
    try {
      return path === '' || readJson(`${path}/package.json`).version === wanted.version;
    } catch {
      // Optional packages are the binaries for other systems.
      return wanted.optional === true;
    }
  });
}

/** @param {string[]} args */
function npm(...args) {
  // Every native package here ships its binary, so none needs its install script.
  const flags = ['--include=dev', '--ignore-scripts', '--no-audit', '--no-fund', '--no-update-notifier'];
  // Within `npm install --global`, which hands its settings down.
  const env = { ...process.env, npm_config_global: 'false', npm_config_location: 'project' };
  const { status, error } = spawnSync('npm', [...args, ...flags], { cwd: ROOT, env, stdio: ['ignore', 2, 2] });
  if (error) throw new Error(`Cannot run npm: ${error.message}`);
  if (status !== 0) throw new Error(`"npm ${args[0]}" failed, and says why above. Mend that and run this again.`);
}
