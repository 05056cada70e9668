import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathInPrefix } from './packages.js';

/** Adds wheels to a prefix. pip does it, so that the user's index and proxy settings hold. */
export function installWheels(prefix: string, requirements: string[], env: NodeJS.ProcessEnv): Promise<void> {
  const file = join(prefix, 'requirements.txt');
  writeFileSync(file, `${requirements.join('\n')}\n`);
  const exactly = ['--no-deps', '--require-hashes', '--only-binary=:all:', '--requirement', file];
  const flags = ['--quiet', '--no-input', '--no-user', '--disable-pip-version-check', '--prefix', prefix];
  return runPython(prefix, ['-m', 'pip', 'install', ...flags, ...exactly], { ...env, PIP_REQUIRE_VIRTUALENV: '0' });
}

/** Loads the converter and all that it imports, which fails if the packages do not fit together. */
export function tryConverter(prefix: string, env: NodeJS.ProcessEnv): Promise<void> {
  return runPython(prefix, [pathInPrefix(prefix, 'convert_script'), '--print-supported-models'], env);
}

export function tryModule(prefix: string, module: string, env: NodeJS.ProcessEnv): Promise<void> {
  return runPython(prefix, ['-c', `import ${module}`], env);
}

function runPython(prefix: string, args: string[], env: NodeJS.ProcessEnv): Promise<void> {
  return new Promise((resolve, reject) => {
    // -I keeps the user's own Python packages out.
    execFile(pathInPrefix(prefix, 'python'), ['-I', ...args], { env }, (error, _stdout, stderr) => {
      if (error) reject(new Error(stderr.trim().split('\n').slice(-4).join('\n') || error.message));
      else resolve();
    });
  });
}
