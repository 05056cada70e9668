import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { freePort } from '../../adapters/system/ports.js';
import { ApiError, UnreachableError } from '../../client/api.js';
import { fakeClient, record, slipway } from './support.js';

const home = mkdtempSync(join(tmpdir(), 'slipway-cli-'));
afterAll(() => rmSync(home, { recursive: true }));

const COMMANDS = `quickstart up down submit status list logs watch chat cancel deactivate redeploy teardown resubmit
  convert worker server doctor profile score replies capacity alias pin unpin leaderboard battles review pause resume`.split(
  /\s+/,
);

describe('help', () => {
  test.each(COMMANDS)('%s has examples and is listed', async (command) => {
    const help = await slipway([command, '--help']);
    expect(help.code).toBe(0);
    expect(help.stdout).toContain(`Examples:\n  slipway ${command}`);
    expect((await slipway(['--help'])).stdout).toMatch(new RegExp(`^  ${command} `, 'm'));
  });

  test('--version', async () => {
    expect(await slipway(['--version'])).toMatchObject({ code: 0, stdout: '1.2.3\n' });
  });
});

describe('bad usage is exit 2, and reaches no server', () => {
  test.each([
    [[], 'Usage: slipway'],
    [['stauts'], 'Did you mean status?'],
    [['status'], 'slipway status --help'],
    [['status', ''], 'Give a submission id'],
    [['submit'], 'Give a model'],
    [['submit', 'a/b', '--wait', 'soon'], 'none, deployed, all'],
    [['submit', 'a/b', '--label', 'run'], 'key=value'],
    [['watch', 'id', '--wait', 'none'], 'deployed, all'],
    [['replies', 'id', '--outcome', 'rude'], 'flagged, unscored, safe, all'],
    [['cancel', 'id', '--force'], 'unknown option'],
    [['list', '--status', 'live'], 'pending, deployed'],
    [['list', '--limit', '0'], 'at least 1'],
    [['convert', 'a/b'], '--out'],
    [['server', '--port', '80a'], '0 to 65535'],
  ])('%j', async (argv, said) => {
    const outcome = await slipway(argv, { client: {} });
    expect(outcome).toMatchObject({ code: 2, stdout: '', connections: [] });
    expect(outcome.stderr).toContain(said);
  });

  test('with --json a script gets the error too', async () => {
    const { stdout } = await slipway(['status', '--json']);
    expect(JSON.parse(stdout)).toMatchObject({ error: { code: 'usage' } });
  });
});

describe('errors', () => {
  test.each([
    [new UnreachableError('gone'), 3, 'unreachable'],
    [new ApiError(503, 'temporal_unavailable', 'gone'), 3, 'temporal_unavailable'],
    [new ApiError(500, 'internal', 'gone'), 1, 'internal'],
    [new ApiError(409, 'conflict', 'gone'), 2, 'conflict'],
    [new TypeError('gone'), 1, 'error'],
  ])('%s is exit %i, with no stack trace', async (error, code, errorCode) => {
    const outcome = await slipway(['list', '--json'], { client: { list: () => Promise.reject(error) } });
    expect(outcome).toMatchObject({ code, stderr: 'error: gone\n' });
    expect(JSON.parse(outcome.stdout)).toEqual({ error: { code: errorCode, message: 'gone' } });
  });

  test.each(['status', 'watch', 'logs', 'chat', 'teardown', 'resubmit', 'score', 'replies'])(
    '%s suggests a close id',
    async (command) => {
      const { code, stderr } = await slipway([command, 'acme-stf_v1'], { client: fakeClient([record()]), tty: true });
      expect(code).toBe(2);
      expect(stderr).toContain('Did you mean acme-sft_v1?');
    },
  );
});

describe('finding the server', () => {
  test('a stack that is down is exit 3', async () => {
    const { code, stderr } = await slipway(['list'], { env: { SLIPWAY_HOME: home } });
    expect(code).toBe(3);
    expect(stderr).toContain('`slipway up`');
  });

  test('a remote server that is down is exit 3, and no local stack takes its place', async () => {
    const env = {
      SLIPWAY_HOME: home,
      SLIPWAY_URL: `http://127.0.0.1:${await freePort('127.0.0.1')}`,
      SLIPWAY_API_KEY: 'key',
    };
    const { code, stderr } = await slipway(['submit', 'acme/sft'], { env });
    expect(code).toBe(3);
    expect(stderr).toContain(env.SLIPWAY_URL);
    expect((await slipway(['up'], { env })).code).toBe(2);
    expect((await slipway(['list'], { env: { SLIPWAY_HOME: home } })).code).toBe(3);
  });

  test.each([
    [{ SLIPWAY_URL: 'localhost:7480', SLIPWAY_API_KEY: 'secret' }, 'http://'],
    [{ SLIPWAY_URL: 'http://127.0.0.1:1' }, 'set SLIPWAY_API_KEY'],
    [{ SLIPWAY_URL: 'http://127.0.0.1:1', SLIPWAY_API_KEY: 'secret\nmore' }, 'Copy it again'],
  ])('%j is refused without showing the key', async (env, said) => {
    const { code, stderr } = await slipway(['list'], { env });
    expect(code).toBe(2);
    expect(stderr).toContain(said);
    expect(stderr).not.toContain('secret');
  });
});
