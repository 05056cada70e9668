import { existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { typeInBash } from '../support/bash.js';
import { record, slipway } from './support.js';

const cwd = mkdtempSync(join(tmpdir(), 'slipway-completion-'));
afterAll(() => rmSync(cwd, { recursive: true }));

const submissions = ['acme-sft_v2', 'acme-sft_v1', 'other_v1', 'acme;odd'].map((id) => record({ submission_id: id }));
const answering = { page: () => Promise.resolve({ submissions, next: null }) };

async function offered(line: string, client: object = answering) {
  const { code, stdout, stderr, connections } = await slipway(['__complete', '--', ...line.split(' ')], { client });
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(connections).not.toContainEqual({ start: true });
  return stdout.match(/^[^\t\n]+/gm) ?? [];
}

test('the commands offered are those in the help', async () => {
  const help = (await slipway(['--help'])).stdout.split('Examples:')[0]!;
  const listed = help.match(/(?<=^ {2})[a-z]+(?= )/gm)!;
  expect(listed).toContain('completion');
  expect((await offered('')).toSorted()).toEqual(listed.toSorted());
});

test.each([
  ['tear', ['teardown']],
  ['--config status al', ['alias']],
  ['help tear', ['teardown']],
  ['alias r', ['require', 'rollback', 'remove']],
  ['nonsense ', []],
  ['teardown --f', ['--force']],
  ['cancel --f', []],
  ['keys list --js', ['--json']],
  ['watch x --wait ', ['deployed', 'all']],
  ['submit --wait=n', ['--wait=none']],
  ['list --status de', ['deployed']],
  ['submit --quantization q4', ['q4_k_m', 'q4_0']],
  ['keys create ines --role a', ['admin']],
  ['completion ', ['bash', 'zsh', 'fish']],
  ['submit ', [':paths']],
  ['submit -f ', [':paths']],
  ['convert x --out=', [':paths']],
  ['submit --name ', []],
  ['status ac', ['acme-sft_v2', 'acme-sft_v1']],
  ['status other_v1 ', []],
  ['teardown acme-sft_v2 --reason old ', ['acme-sft_v1', 'other_v1']],
  ['alias set ', []],
  ['alias set production o', ['other_v1']],
  ['keys revoke ', []],
])('after "%s" it offers %j', async (line, words) => {
  expect(await offered(line)).toEqual(words);
});

test('a server that refuses or never answers gives no ids and no error', async () => {
  expect(await offered('status ', { page: () => Promise.reject(new Error('refused')) })).toEqual([]);
  expect(await offered('status ', { page: () => new Promise(() => {}) })).toEqual([]);
});

test('bash completes a line, and starts no stack', async () => {
  mkdirSync(join(cwd, 'bin'));
  symlinkSync(resolve('dist/cli/main.js'), join(cwd, 'bin/slipway'));
  writeFileSync(join(cwd, 'my model.yaml'), '');
  const env = { PATH: join(cwd, 'bin') + delimiter + process.env.PATH, HOME: cwd, SLIPWAY_HOME: join(cwd, 'home') };
  const lines = {
    'slipway tear\t': 'slipway teardown ',
    'slipway submit --label a=b:c --name "x y" --wait d\t':
      'slipway submit --label a=b:c --name "x y" --wait deployed ',
    'slipway submit --wait=n\t': 'slipway submit --wait=none ',
    'slipway submit -f my\t': 'slipway submit -f my\\ model.yaml ',
    'slipway submit --file=my\t': 'slipway submit --file=my\\ model.yaml ',
    'slipway status my\t': 'slipway status my',
    // With the cursor two characters back.
    'slipway tear x\x02\x02\t': 'slipway teardown x',
  };
  expect(await typeInBash(Object.keys(lines), { cwd, env })).toEqual(Object.values(lines));
  expect(existsSync(env.SLIPWAY_HOME)).toBe(false);
});
