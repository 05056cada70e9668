import { execFile } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, expect, it } from 'vitest';
import { processesWith } from '../support/processes.js';

const home = mkdtempSync(join(tmpdir(), 'slipway-real-'));
const { SLIPWAY_URL: _url, SLIPWAY_API_KEY: _key, ...env } = process.env;

async function slipway(...args: string[]) {
  const options = { env: { ...env, SLIPWAY_HOME: home } };
  const { stdout } = await promisify(execFile)(process.execPath, ['dist/cli/main.js', ...args, '--json'], options);
  return JSON.parse(stdout);
}

afterAll(async () => {
  await slipway('down');
  rmSync(home, { recursive: true, force: true });
});

it.each([
  { file: 'smollm2.yaml', parameters: 134_515_008, ask: 'What is the capital of France?', says: /Paris/ },
  { file: 'distilgpt2.yaml', parameters: 81_912_576, ask: 'Monday, Tuesday, Wednesday, Thursday,', says: /^\s*Friday/ },
])('takes $file from the Hub to a sensible reply, and back to nothing', async ({ file, parameters, ask, says }) => {
  const record = await slipway('submit', '-f', join(import.meta.dirname, file));
  expect(record).toMatchObject({
    status: 'deployed',
    model_num_parameters: parameters,
    latency_check: { passed: true },
  });
  expect((await slipway('chat', record.submission_id, ask)).model_output).toMatch(says);

  await slipway('down');
  expect(processesWith(home)).toEqual([]);
  await slipway('up');
  expect((await slipway('chat', record.submission_id, ask)).model_output).toMatch(says);

  await slipway('teardown', record.submission_id);
  expect(await slipway('status', record.submission_id)).toMatchObject({ status: 'torndown' });
  expect(processesWith(join(home, 'store'))).toEqual([]);
  expect(readdirSync(join(home, 'store'))).toEqual([]);
});
