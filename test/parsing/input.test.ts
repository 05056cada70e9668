import { mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { apiKeyOf } from '../../adapters/settings/api-key.js';
import { loadSettings } from '../../adapters/settings/load.js';
import { parseDocumentBytes } from '../../domain/parsing/document.js';
import type { InvalidInput } from '../../domain/support/errors.js';
import { submissionRequest } from '../../domain/submission/request.js';
import { validate } from '../../domain/parsing/validate.js';

const home = mkdtempSync(join(tmpdir(), 'slipway-input-'));
afterAll(() => rmSync(home, { recursive: true }));

function settingsFrom(text: string | Buffer) {
  writeFileSync(join(home, 'slipway.yaml'), text);
  return loadSettings(undefined, { SLIPWAY_HOME: home });
}

function faultsOf(read: () => unknown) {
  try {
    read();
  } catch (error) {
    return Object.fromEntries((error as InvalidInput).faults.map(({ key, message }) => [key, message]));
  }
  throw new Error('It was accepted');
}

describe('settings', () => {
  it('take times with units, quoted numbers, any letter case and empty headings', () => {
    const settings = settingsFrom(
      'runtime: Local\nlatency_check: {limit: 3500ms, rounds: "2"}\ndeploy:\nstore: ./kept\n',
    );
    expect(settings).toMatchObject({ runtime: 'local', store_keep: 604_800, deploy: { timeout: 600 } });
    expect(settings.latency_check).toMatchObject({ limit: 3.5, rounds: 2, requests: 5, percentile: 70 });
    expect(settings.store).toBe(`file://${home}/kept`);
  });

  it.each(['utf8', 'utf16le'] as const)('read the same as %s with a byte-order mark and CRLF', (encoding) => {
    expect(settingsFrom(Buffer.from('\ufefflatency_check:\r\n  limit: 2s\r\n', encoding)).latency_check.limit).toBe(2);
  });

  it('get every fault at once, with its key and a suggestion', () => {
    const text =
      'runtime: locl\nlatency_chek: {}\ndeploy: {timeout: soon, timeot: 1}\nengine: {slots: 0}\nserver: 80\n';
    expect(faultsOf(() => settingsFrom(text))).toEqual({
      runtime: 'cannot be "locl". Did you mean local?',
      latency_chek: 'unknown key. Did you mean latency_check?',
      'deploy.timeout': 'must be a time above zero, such as 3.5s, 500ms, 10m, 2h or 7d; got "soon"',
      'deploy.timeot': 'unknown key. Did you mean timeout?',
      'engine.slots': 'must be at least 1, got 0',
      server: 'must be a mapping of keys to values, got 80',
    });
  });

  it('switch the quality check on by a word or by any of its keys, and want a unit on a size', () => {
    const enabled = (text: string) => settingsFrom(text).quality_check.enabled;
    expect(['', 'quality_check: off', 'quality_check:', 'quality_check: {enabled: no}'].map(enabled)).not.toContain(
      true,
    );
    expect(['quality_check: On', 'quality_check: true', 'quality_check: {tokens: 9}'].map(enabled)).not.toContain(
      false,
    );
    expect(settingsFrom('engine: {memory: 1.5 GiB}').engine.memory).toBe(1.5 * 2 ** 30);
    expect(faultsOf(() => settingsFrom('engine: {memory: 16}\nquality_check: {tokns: 1}'))).toEqual({
      'engine.memory': expect.stringContaining('with its unit'),
      'quality_check.tokns': 'unknown key. Did you mean tokens?',
    });
  });

  it('name a missing file that was asked for', () => {
    expect(() => loadSettings(join(home, 'absent.yaml'), { SLIPWAY_HOME: home })).toThrow(/Cannot read.*absent\.yaml/);
  });
});

describe('a document', () => {
  const read = (text: string | Buffer) => () => parseDocumentBytes(Buffer.from(text), 'the file');

  it('has its syntax errors named by line', () => expect(read('a: 1\nb: 2\na: 3\n')).toThrow(/line 3: .*unique/));
  it('keeps a label that looks like a number as it was typed', () => {
    const text = 'model_repo: a/b\nlabels: {a: 0412, b: 1.10, c: 1234e56, d: 7}\ngeneration_params: {top_p: 0.50}';
    expect(validate(submissionRequest, read(text)(), 'the file')).toMatchObject({
      labels: { a: '0412', b: '1.10', c: '1234e56', d: '7' },
      generation_params: { top_p: 0.5 },
    });
  });
  it('must be text', () => expect(read(Buffer.from('name: caf\xe9\n', 'latin1'))).toThrow(/Save it as UTF-8/));
  it('cannot blow up through aliases', () => {
    const levels = Array.from({ length: 12 }, (_, n) => `k${n + 1}: &k${n + 1} [${Array(9).fill(`*k${n}`).join()}]`);
    expect(read(['k0: &k0 [x]', ...levels].join('\n'))).toThrow(/alias/i);
  });
});

describe('a submission', () => {
  const faults = (request: object) =>
    faultsOf(() => validate(submissionRequest, { model_repo: 'a/b', ...request }, 'it'));

  it('gets a suggestion for a misspelled preset, template or placeholder', () => {
    expect(faults({ formatter: 'chatlm' })).toEqual({ formatter: 'cannot be "chatlm". Did you mean chatml?' });
    const formatter = {
      memory_template: '{memroy}',
      prompt_template: '',
      bot_template: '',
      user_template: '',
      respons_template: '',
    };
    expect(faults({ formatter })).toEqual({
      'formatter.memory_template': 'has the unknown placeholder {memroy}. Did you mean {memory}?',
      'formatter.response_template': 'is required',
      'formatter.respons_template': 'unknown key. Did you mean response_template?',
    });
  });

  it('cannot set its own gate', () => expect(faults({ latency_check: { limit: 99 } })).toHaveProperty('latency_check'));
});

it('keeps one API key, which only its owner can read', () => {
  expect(apiKeyOf(home)).toBe(apiKeyOf(home));
  expect(apiKeyOf(home)).not.toBe(apiKeyOf(join(home, 'other')));
  expect(statSync(join(home, 'api-key')).mode & 0o777).toBe(0o600);
});
