import picocolors from 'picocolors';
import { expect, test } from 'vitest';
import { recordDetails } from '../../cli/submission/view/record.js';
import { activityAfter, stageList } from '../../cli/submission/view/stage-list.js';
import { byteSize, duration } from '../../cli/support/view/text.js';
import { PIPELINE_STAGES } from '../../domain/submission/status.js';
import { event, fakeClient, page, record, slipway, TIME } from './support.js';

const plain = picocolors.createColors(false);
const now = Date.parse(TIME) + 2500;
const converting = record({
  deployment: 2,
  stages: [
    { name: 'deploy', deployment: 1, started_at: TIME, seconds: 9, outcome: 'failed' },
    { name: 'inspect', deployment: 2, started_at: TIME, seconds: 0.31, outcome: 'cached' },
    { name: 'convert', deployment: 2, started_at: TIME, seconds: null, outcome: null },
  ],
});
const events = [
  event({ message: 'Reading 272 tensors' }),
  event({ type: 'progress', stage: 'convert', done: 50e6, total: 200e6, unit: 'bytes' }),
];
const activity = events.reduce(activityAfter, {});

test("the stage list shows the current deployment's stages", () => {
  const lines = stageList(converting, activity, { now, columns: 79, spinner: '*' }, plain);
  // Other stages may stand between these.
  expect(lines.filter((line) => /inspect|convert|Reading|template|deploy|verify|latency/.test(line))).toEqual([
    '✓ inspect         0.3 s  cached',
    '* convert         2.5 s  ██████░░░░░░░░░░░░░░░░░░ 25%, 50 MB of 200 MB',
    '    Reading 272 tensors',
    '  template     ',
    '  deploy       ',
    '  verify       ',
    '  latency check',
  ]);
  expect(lines).toHaveLength(PIPELINE_STAGES.length + 1);
});

test('a narrow terminal keeps the figures and loses the bar', () => {
  const lines = stageList(converting, activity, { now, columns: 48, spinner: '*' }, plain);
  expect(lines).toContain('* convert         2.5 s  25%, 50 MB of 200 MB');
});

test("a new stage does not show the last one's progress", () => {
  expect(activityAfter(activity, event({ type: 'stage', stage: 'deploy', outcome: null }))).toEqual({});
});

test('the live view cuts a long line, and keeps a warning whole', async () => {
  const lines = [event({ message: 'i'.repeat(200) }), event({ level: 'warn', message: 'w'.repeat(200) })];
  const client = fakeClient([converting], [page(converting, lines), page(record({ status: 'deployed' }))]);
  const { stdout } = await slipway(['watch', 'acme-sft_v1'], { client, tty: true, env: { NO_COLOR: '1' } });
  expect(stdout).toContain(`    ${'i'.repeat(74)}…\n`);
  expect(stdout).toContain(`warning: ${'w'.repeat(200)}\n`);
});

test('status shows each latency round, and no figure for what was not measured', () => {
  const rounds = [
    { latencies: [], failed: 2, errors: ['timed out', 'timed out'], mean: null, percentiles: { 70: null } },
    { latencies: [1, 2], failed: 0, errors: [], mean: 1.5, percentiles: { 50: 1.5, 70: 1.7, 90: 1.9, 99: 1.99 } },
  ];
  const latency_check = { passed: true, limit: 3.5, percentile: 70, rounds };
  const text = recordDetails(record({ latency_check, temporal_url: 'http://127.0.0.1:8233/run' }), plain, now);
  expect(text).toContain('http://127.0.0.1:8233/run');
  expect(text.split('\n').slice(-5)).toEqual([
    'Latency check  passed (the limit is 3.5 s at p70)',
    '  Round  Answered  Failed  Mean     p50      p70      p90      p99',
    '  1      0         2       -        -        -        -        -',
    '  2      2         0       1.500 s  1.500 s  1.700 s  1.900 s  1.990 s',
    '  Round 1: timed out',
  ]);
  const confident = record({ latency_check: { ...latency_check, confidence: 0.95 } });
  expect(recordDetails(confident, plain, now)).toContain('at p70, with confidence 0.95)');
});

test('figures round up into the next unit', () => {
  expect([0.04, 59.96, 119.7, 3725].map(duration)).toEqual(['0.0 s', '1 min 0 s', '2 min 0 s', '1 h 2 min']);
  expect([999, 999_999, 144_800_000, 999_999_999].map(byteSize)).toEqual(['999 B', '1 MB', '145 MB', '1.0 GB']);
});
