import { mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { apiKeyOf } from '../../adapters/settings/api-key.js';
import { loadSettings } from '../../adapters/settings/load.js';
import { faultsOf } from '../parsing/faults.js';

const home = mkdtempSync(join(tmpdir(), 'slipway-settings-'));
afterAll(() => rmSync(home, { recursive: true }));

function settingsFrom(text: string | Buffer) {
  writeFileSync(join(home, 'slipway.yaml'), text);
  return loadSettings(undefined, { SLIPWAY_HOME: home });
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

it('keeps one API key, which only its owner can read', () => {
  expect(apiKeyOf(home)).toBe(apiKeyOf(home));
  expect(apiKeyOf(home)).not.toBe(apiKeyOf(join(home, 'other')));
  expect(statSync(join(home, 'api-key')).mode & 0o777).toBe(0o600);
});
