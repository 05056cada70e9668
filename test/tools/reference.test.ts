import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { choice, duration, numeric, onOrOff, section } from '../../domain/parsing/fields.js';
import { PAGES, regenerate } from '../../scripts/docs/pages.js';
import { settingsReference } from '../../scripts/docs/settings.js';

test.each(PAGES)('$path agrees with the code', async (page) => {
  expect(readFileSync(page.path, 'utf8'), 'Run `npm run docs`').toBe(await regenerate(page));
});

test('a setting with no description is named, however deep it is', () => {
  const toys = z.record(z.string(), section({ wheels: numeric(z.int()).default(4) })).describe('The toys.');
  expect(() => settingsReference(z.object({ toys }))).toThrow('The setting toys.NAME.wheels has no description');
});

test("a setting's unit, range, choices and defaults come from its schema", () => {
  const deploy = section({
    timeout: duration.prefault('1m').describe('A.'),
    tries: numeric(z.int().min(1)).default(3).describe('B.'),
    pace: choice(['slow', 'fast']).default('fast').describe('C.'),
    loud: onOrOff.default(false).describe('D.'),
  }).describe('Deploying.');
  expect(settingsReference(z.object({ deploy })).split('\n').slice(-4)).toEqual([
    '- **`deploy.timeout`** (a time; default `1m`; in a cluster `30m`): A.',
    '- **`deploy.tries`** (a whole number from 1; default `3`): B.',
    '- **`deploy.pace`** (`slow` or `fast`; default `fast`): C.',
    '- **`deploy.loud`** (`on` or `off`; default `off`): D.',
  ]);
});
