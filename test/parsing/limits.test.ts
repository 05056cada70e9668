import { mkdtempSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import Database from 'libsql';
import { afterAll, describe, expect, test } from 'vitest';
import { MAX_LINE, MAX_LOG_BYTES } from '../../adapters/records/submission/events.js';
import { loadSettings } from '../../adapters/settings/load.js';
import { SlipwayClient } from '../../client/api.js';
import { readBattles } from '../../domain/arena/file/read.js';
import { parseJsonObject } from '../../domain/checkpoint/defect.js';
import { parseTokenizerFile } from '../../domain/checkpoint/tokenizer/file.js';
import { readConversations } from '../../domain/safety/conversations/file.js';
import { parseDocumentBytes } from '../../domain/parsing/document.js';
import { nestsTooDeep } from '../../domain/parsing/limits.js';
import { settingsFile } from '../../domain/settings/file.js';
import { validate } from '../../domain/parsing/validate.js';
import { slipway } from '../cli/support.js';
import { openSite } from '../inference/site.js';

const cwd = mkdtempSync(join(tmpdir(), 'slipway-limits-'));
afterAll(() => rmSync(cwd, { recursive: true }));

const nested = (depth: number) => '['.repeat(depth) + ']'.repeat(depth);
const times = (count: number, line: (at: number) => string) =>
  Array.from({ length: count }, (_, at) => line(at)).join('\n');

describe('YAML', () => {
  const read = (text: string) => parseDocumentBytes(Buffer.from(text), 'the file');

  test.each([
    ['more than 64 deep', nested(65)],
    ['more than 64 deep', '['.repeat(1e6)],
    ['more than 64 deep', '- '.repeat(1e5)],
    ['more than 64 deep', `k0: &k0 x\n${times(70, (at) => `k${at + 1}: &k${at + 1} [*k${at}]`)}`],
    ['over 2000 entries', times(90_000, (at) => `k${at}: 1`)],
    ['over 2000 documents', times(1e5, () => '---')],
    ['over 5000 aliases', `a: &a x\n${times(6, (at) => `k${at}: [${'*a,'.repeat(1000)}]`)}`],
    ['more than 4 MiB', `a: &a ${'x'.repeat(1e5)}\nb: [${'*a,'.repeat(50)}]`],
    ['inside its own anchor', 'a: &a [*a]'],
  ])('is refused with "%s" (%#)', (said, text) => expect(() => read(text)).toThrow(said));

  test('at its limits is read', () => {
    expect(JSON.stringify(read(nested(64)))).toBe(nested(64));
    expect(read(`- &all {quantization: q4_0}\n${times(1999, () => '- {<<: *all}')}`)).toEqual(
      Array(2000).fill({ quantization: 'q4_0' }),
    );
  });
});

test('JSON may nest 64 deep, and brackets in a text do not count', () => {
  const inTexts = JSON.stringify(['\\', '['.repeat(99), `"${'{'.repeat(99)}`]);
  expect([nested(64), `${nested(64)} `, inTexts, nested(65), `["\\\\",${nested(64)}]`].map(nestsTooDeep)).toEqual([
    false,
    false,
    false,
    true,
    true,
  ]);
});

test.each([
  ['conversations', (bytes) => readConversations(() => Readable.from([bytes]), 'it')],
  [
    'battles',
    (bytes) =>
      readBattles(
        () => Readable.from([bytes]),
        'it',
        () => undefined,
      ),
  ],
  ['config.json', (bytes) => parseJsonObject('config.json', bytes)],
  ['tokenizer.json', (bytes) => parseTokenizerFile(bytes)],
])('%s may not nest deeper', async (_, read) => {
  for (const text of [`{"model": {"merges": ${nested(1e4)}}}`, `{\n"a": ${'[\n'.repeat(99)}${']'.repeat(99)}}`]) {
    await expect(async () => read(Buffer.from(text))).rejects.toThrow('more than 64 deep');
  }
});

test.each([
  [{ store: 'x'.repeat(4097) }, 'store: may have at most 4096 characters'],
  [{ store_keep: '9'.repeat(400) }, 'store_keep: must be at most 36500d'],
  [{ engine: { slots: `${'1'.repeat(1e6)}x` } }, 'engine.slots: must be a number'],
  [{ ['k'.repeat(1e6)]: 1 }, 'unknown key'],
])('a setting that is too long gets a short refusal (%#)', (given, said) => {
  expect(() => validate(settingsFile, given, 'it')).toThrow(said);
  expect(() => validate(settingsFile, given, 'it')).toThrow(/^.{0,999}$/s);
});

describe('what is endless or huge is refused', () => {
  const block = Buffer.alloc(2 ** 20, 'a');
  const endless = () =>
    new Readable({
      read() {
        this.push(block);
      },
    });
  writeFileSync(join(cwd, 'huge'), '');
  truncateSync(join(cwd, 'huge'), 2 ** 31 + 1);

  test.each([
    ['submit -f /dev/zero', '1 MiB'],
    ['submit -f huge', '1 MiB'],
    ['submit -f -', '1 MiB'],
    ['chat id', '1 MiB'],
    ['predict id', '1 MiB'],
    ['battles import huge', '2 GiB'],
    ['battles import -', '256 MiB'],
    ['leaderboard --from -', '256 MiB'],
  ])('%s', async (line, limit) => {
    const outcome = await slipway(line.split(' '), { client: {}, cwd, stdin: endless() });
    expect(outcome).toMatchObject({ code: 2, stderr: expect.stringContaining(limit) });
  });

  test('as settings', () => {
    for (const file of ['/dev/zero', join(cwd, 'huge')]) {
      expect(() => loadSettings(file, { SLIPWAY_HOME: cwd })).toThrow('larger than 1 MiB');
    }
  });
});

test('the server names the limit that a request passes', async () => {
  const { url, apiKey } = await openSite();
  async function refusal(path: string, body?: string, headers = {}) {
    const response = await fetch(`${url}/api/submissions${path}`, {
      method: body ? 'POST' : 'GET',
      headers: { authorization: `Bearer ${apiKey}`, 'content-type': 'application/json', ...headers },
      body,
    });
    const { error } = await response.json();
    return `${response.status} ${error.code} ${error.message}`;
  }
  expect(await refusal('', nested(1e5))).toMatch(/^400 invalid_input .*64 deep/s);
  expect(await refusal('', ' '.repeat(2 ** 20 + 1))).toMatch(/^413 invalid_input .*1 MiB/);
  expect(await refusal(`/${'x'.repeat(101)}`)).toMatch(/^414 invalid_input .*100 characters/);
  expect(await refusal('', undefined, { note: 'x'.repeat(17_000) })).toMatch(/^431 invalid_input .*16 KiB/);
  expect(await refusal(`?q=${'x'.repeat(17_000)}`)).toMatch(/^431 /);
  expect(await refusal(`?model_repo=${'x'.repeat(4097)}`)).toMatch(/^400 .*4096 characters/s);
});

test('a developer has only so many pending submissions, even when they come at once', async () => {
  const { api, url, records } = await openSite({ max_pending: 3 });
  const request = { model_repo: 'a/b' };
  const first = await api.submit(request, 'first');
  const outcomes = await Promise.allSettled(Array.from({ length: 6 }, () => api.submit(request)));
  const refused = { status: 429, code: 'too_many_pending', message: expect.stringContaining('max_pending') };
  expect(outcomes.flatMap((outcome) => outcome.reason ?? [])).toMatchObject(Array(4).fill(refused));
  await expect(api.resubmit(first.submission_id)).rejects.toMatchObject(refused);

  expect(await api.submit(request, 'first')).toMatchObject({ submission_id: first.submission_id });
  const other = new SlipwayClient({ url, apiKey: (await api.createKey({ developer_uid: 'ada' })).api_key });
  expect(await other.submit(request)).toMatchObject({ status: 'pending' });
  await records.phases.transition({
    submission_id: first.submission_id,
    phase: 0,
    to: 'failed',
    reason: 'x',
    actor: 'x',
  });
  expect(await api.submit(request)).toMatchObject({ status: 'pending' });
});

test('a full log says so once, and still takes statuses, stages, signals and vital lines, once each', async () => {
  const { root, records, submit } = await openSite();
  const { id } = await submit();
  const other = await submit();
  const line = (key: string, message = key) => ({ type: 'log', level: 'info', source: 'job', key, message }) as const;
  const file = new Database(join(root, 'slipway.db'));
  file
    .prepare("update events set body = json_set(body, '$.log_bytes', ?) where submission_id = ?")
    .run(MAX_LOG_BYTES - 1.5 * MAX_LINE, id);
  file.close();

  const long = (key: string) => line(key, 'x'.repeat(1e6));
  const at = { submission_id: id, phase: 0 };
  for (let attempt = 0; attempt < 2; attempt++) {
    await records.events.append(id, [long('a'), long('a'), line('fits'), long('b'), line('lost'), line('lost too')]);
    await records.events.append(id, [
      { type: 'progress', key: 'p', source: 'job', stage: 'convert', done: 1, total: 2, unit: 'bytes', message: '50%' },
      {
        type: 'signal',
        key: 's',
        source: 'slipway',
        signal: 'score',
        outcome: 'dropped',
        actor: 'x',
        message: 'signal',
      },
    ]);
    await records.phases.log(at, { ...line('vital'), vital: true });
  }
  await records.phases.beginStage(at, 'inspect');
  await records.phases.endStage(at, 'inspect', 'done');
  await records.phases.transition({ ...at, to: 'failed', reason: 'x', actor: 'x' });
  await records.events.append(other.id, [line('kept')]);

  const events = await records.events.after(id, 0, 100);
  const cut = `${'x'.repeat(MAX_LINE)}… (cut from 1000000 characters)`;
  expect(events.map(({ type, message }) => (type === 'log' ? message : type))).toEqual([
    'status',
    cut,
    'fits',
    cut,
    expect.stringContaining('limit of 256 MiB'),
    'signal',
    'vital',
    'stage',
    'stage',
    'status',
  ]);
  expect(JSON.stringify(events)).not.toMatch(/"(log_bytes|vital)":/);
  expect(await records.phases.hasLogged(at, 'vital')).toBe(true);
  expect((await records.events.after(other.id, 0, 100)).at(-1)?.message).toBe('kept');
});
