import { execFile, execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';

/** What a well-used checkout has lying about. */
export const LEFTOVERS = ['dist/cli/gone.js', 'dist/web/old.js', 'dist/bench/main.js', 'dist/test/rig.js', '.env'];

/** Copies what a commit of the working tree would hold. */
export function copySource(to: string) {
  const listed = execFileSync('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
    encoding: 'utf8',
  });
  for (const file of listed.split('\0').filter(existsSync)) cpSync(file, join(to, file));
}

/** Runs `npm pack` in a copy of the checkout, since other tests may be running from its dist/. */
export async function pack(destination: string) {
  const cwd = mkdtempSync(join(tmpdir(), 'slipway-pack-'));
  try {
    copySource(cwd);
    symlinkSync(resolve('node_modules'), join(cwd, 'node_modules'));
    for (const file of LEFTOVERS) {
      mkdirSync(dirname(join(cwd, file)), { recursive: true });
      writeFileSync(join(cwd, file), '');
    }
    const { stdout } = await promisify(execFile)('npm', ['pack', '--pack-destination', destination], { cwd });
    return join(destination, stdout.trim().split('\n').at(-1)!);
  } finally {
    rmSync(cwd, { recursive: true });
  }
}
