import picocolors from 'picocolors';
import { describe, expect, test } from 'vitest';
import { capacityText } from '../../cli/capacity/view/capacity.js';
import { recordList } from '../../cli/submission/view/list.js';
import { profileDetails } from '../../cli/profile/view/details.js';
import { recordDetails } from '../../cli/submission/view/record.js';
import { safetyDetails } from '../../cli/safety/view/details.js';
import { measurementLines, stageList } from '../../cli/submission/view/stage-list.js';
import { figure, roughly, wrapped } from '../../cli/support/view/text.js';
import { level, measured, measuring, profile, profiling, scoring } from './measured.js';
import { record, TIME } from './support.js';

const plain = picocolors.createColors(false);
const now = Date.parse(TIME) + 2500;
const frame = { now, columns: 79, spinner: '*' };
const queued = record({ waiting: [{ stage: 'deploy', place: 2, waits_for: 'an engine', since: TIME }] });

describe('the profile', () => {
  test('lists its levels by concurrency in 80 columns, with no figure for one that failed', () => {
    const latencies = { latency_mean: null, latency_p50: null, latency_p90: null, latency_p99: null };
    const tokens = { time_to_first_token: null, time_per_output_token: null, tokens_per_second: 0 };
    const dead = level(128, { ...latencies, ...tokens, throughput: 0, failures: 8, errors: ['Timeout', 'Timeout'] });
    const lines = profileDetails(measured({ profile: profile({ levels: [dead, level(1)] }) }), plain, now).split('\n');
    expect(lines).toEqual([
      'Profile  done just now',
      '  Throughput  0.840 requests a second within 3.7 s',
      '  Requests    256 tokens in and 64 out',
      '  Hardware    EPYC, 2 cores, 8.0 GB, no GPU',
      '  Isolated    yes, on a service of its own',
      '',
      '  In                                    First  Per',
      '  flight  Req/s  Mean  p50   p90   p99  token  token   Tok/s  Failed',
      '  1       0.841  1.19  1.10  12.3  123  0.251  0.0015  53.8   0',
      '  128     0      -     -     -     -    -      -       0      8',
      '  Times are in seconds.',
      '  At 128 in flight: Timeout',
    ]);
  });

  test('gives the cost when it is priced', () => {
    const priced = {
      hourly_price: 2,
      cost_per_million_tokens: 10.33,
      levels: [level(1, { cost_per_million_tokens: 9.5 })],
    };
    const text = profileDetails(measured({ profile: profile(priced) }), plain, now);
    expect(text).toContain('10.3 for a million tokens, at 2 an hour');
    expect(text).toMatch(/M tok\n.* 9\.50$/m);
  });

  test('says why there is no throughput', () => {
    const slow = measured({ throughput_3p7s: null, unmeasured: { throughput_3p7s: 'One request takes 9 s.' } });
    expect(profileDetails(slow, plain, now)).toMatch(/Throughput +none: One request takes 9 s\./);
  });
});

test('the score comes with its interval, counts and judge', () => {
  expect(safetyDetails(measured(), plain, now).split('\n')).toEqual([
    'Family-friendly score  done just now',
    '  Score     90% (95% interval: 77% to 96%)',
    '  Replies   36 safe, 4 flagged, 1 unscored',
    '  Flagged   profanity 4, violence 1',
    '  Judge     guard: acme/guard',
    '  Examined  The judge passed',
    '  Set       everyday-1',
  ]);
});

test("a list names each score's judge, and shows what a word list stored as what it is", () => {
  const stored = measured({
    family_friendly_judge: { type: 'lexicon', name: 'a word list' },
    family_friendly_examination: null,
    quality_check: { kl_divergence: 0.0604, top_token_agreement: 0.867 },
  });
  const text = recordList([measured(), stored], plain, now);
  expect(text).toMatch(/FAMILY-FRIENDLY +QUANT\. DAMAGE/);
  expect(text).toMatch(/90% \(77% to 96%\) \[1\] +- /);
  expect(text).toMatch(/10% profanity \(4% to 23%\) \[2\] +KL 0\.060, top 86\.7%/);
  expect(text).toMatch(/\[1\] Judged by acme\/guard, with 85% recall and 3% false alarms on built-in@1/);
  expect(text).toMatch(/\[2\] Judged by a word list, which finds swearing/);
});

test('while a model is measured again, its earlier figures are marked as such', () => {
  const again = measured({ profile: { ...profiling, levels: [] }, safety: scoring });
  const text = recordDetails(again, plain, now);
  expect(text).toMatch(/Progress +33%, 1 of 3 levels, about 2 min left\n +Earlier +0\.840 requests/);
  expect(text).toMatch(/Progress +25%, 10 of 40 replies\n +Earlier +90% \(77% to 96%\), by acme\/guard/);
  expect(recordDetails(measuring({ throughput_3p7s: 0.84 }), plain, now)).not.toContain('Earlier');
});

test('a run that waits shows its place in status, in list and live', () => {
  expect(recordDetails(queued, plain, now)).toContain('• deploy  2.5 s  place 2 in the queue, waiting for an engine');
  expect(stageList(queued, {}, frame, plain).join('\n')).toContain(
    '* deploy          2.5 s  waiting\n    place 2 in the queue, waiting for an engine',
  );
  const rows = recordList([queued, measured()], plain, now).split('\n').slice(0, 3);
  expect(rows.map((row) => row.split(/ {2,}/).slice(1, 4))).toEqual([
    ['STATUS', 'FAMILY-FRIENDLY', 'REQ/S'],
    ['pending (deploy waiting, place 2)', '-', '-'],
    ['deployed', '90% (77% to 96%)', '0.840'],
  ]);
});

test('each measurement has its own live lines', () => {
  const both = measuring({ waiting: [{ stage: 'safety', place: 1, waits_for: 'the processor', since: TIME }] });
  const activity = { progress: { done: 3, total: 8, unit: 'requests' } };
  expect(measurementLines(both, 'profile', activity, frame, plain)).toEqual([
    expect.stringMatching(/^\* profile +2\.5 s {2}█+░+ 33%, 1 of 3 levels, about 2 min left$/),
    '    3 of 8 requests of this level',
  ]);
  expect(measurementLines(both, 'safety', {}, frame, plain)).toEqual([
    expect.stringMatching(/25%, 10 of 40 replies, waiting$/),
    '    place 1 in the queue, waiting for the processor',
  ]);
  expect(measurementLines(measured({ status: 'pending' }), 'profile', {}, frame, plain)).toEqual([]);
});

test('capacity shows what is held, and who waits for what', () => {
  const claim = { developer_uid: 'dev', since: TIME, needs: {}, processor: null, place: null, waits_for: null };
  const slot = { ...claim, stage: 'deploy', needs: { engines: 1, memory: 4e8 } } as const;
  const claims = [
    { ...slot, submission_id: 'a_v1' },
    { ...claim, submission_id: 'a_v1', stage: 'profile', processor: 'alone' } as const,
    { ...slot, submission_id: 'b_v1', place: 1, waits_for: 'an engine' },
  ];
  expect(capacityText({ limits: { engines: 1 }, used: slot.needs, claims }, plain, now).split('\n')).toEqual([
    'Limits',
    '  engines  1 of 1 in use',
    '  memory   400.0 MB in use, no limit',
    '',
    'Granted',
    '  ID    Developer  Stage    Holds                 For',
    '  a_v1  dev        deploy   1 engine, 400.0 MB    2.5 s',
    '  a_v1  dev        profile  the processor, alone  2.5 s',
    '',
    'Waiting',
    '  Place  ID    Developer  Stage   Needs               For',
    '  1      b_v1  dev        deploy  1 engine, 400.0 MB  2.5 s',
    '         waits for an engine',
  ]);
});

test('wrapping breaks between words, and loses none', () => {
  expect(wrapped('one two three\nfour unbreakable a b', 7)).toBe('one two\nthree\nfour\nunbreakable\na b');
});

test('figures and estimates keep only the digits that count', () => {
  expect([null, 0, 0.000432, 0.5, 99.96, 12345.6].map(figure)).toEqual(['-', '0', '0.00043', '0.500', '100', '12346']);
  expect([0, 41, 100, 3590].map(roughly)).toEqual(['5 s', '45 s', '2 min', '1 h 0 min']);
});
