import { execFile } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';

test('every command is declared without loading a heavy library', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'slipway-start-up-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  // V8's coverage report names every file that was loaded.
  await promisify(execFile)(process.execPath, ['dist/cli/main.js', '--help'], { env: { NODE_V8_COVERAGE: folder } });
  const report = readFileSync(join(folder, readdirSync(folder)[0]!), 'utf8');
  const packages = new Set(report.match(/(?<=node_modules\/)[^/]+/g));
  expect([...packages].sort(), 'Load the others with `await import`, in the handler').toEqual([
    'commander',
    'picocolors',
  ]);
});
