import { expect, it } from 'vitest';
import { validate } from '../../domain/parsing/validate.js';
import { settingsFile } from '../../domain/settings/file.js';

it.each([
  [{ url: 'https://a.example' }, /secret_env: is required/],
  [{ format: 'slack' }, /url: is required/],
  [{ format: 'slack', url: 'https://me:hunter2@a.example' }, /no user name or password/],
  [{ url: 'https://a.example', secret_env: 'hunter2' }, /name of an environment variable/],
])('refuses the webhook %j without quoting a secret', (given, message) => {
  const check = () => validate(settingsFile, { webhooks: [{ name: 'one', ...given }] }, 'The file');
  expect(check).toThrow(message);
  expect(check).not.toThrow(/hunter2/);
});
