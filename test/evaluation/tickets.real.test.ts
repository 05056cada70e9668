import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { askPython } from '../inference/clients/python.js';
import { slipwayIn } from '../submission/real-cli.js';
import { BASE, TICKETS, train } from '../support/tickets.js';

const scratch = mkdtempSync(join(tmpdir(), 'slipway-tickets-'));
const home = mkdtempSync(join(scratch, 'home-'));
const slipway = slipwayIn(home);
const [well, barely, wrong] = ['well', 'barely', 'wrong'].map((name) => join(scratch, name));

afterAll(async () => {
  await slipway('down');
  rmSync(scratch, { recursive: true, force: true });
});

describe('three fine-tunes and their base', { tags: ['extended'] }, () => {
  let rows: Record<string, { submission_id: string; score: number }>;

  test('come out in the right order', async () => {
    await train(barely, '--steps', '10');
    await Promise.all([train(well), train(wrong, '--wrong-labels')]);
    // The winner's profile and scoring would only slow the tests after this one.
    writeFileSync(
      join(home, 'slipway.yaml'),
      JSON.stringify({ profile: { enabled: false }, safety: { enabled: false } }),
    );
    const began = performance.now();
    const result = await slipway(
      'compare',
      `${wrong}/checkpoint-30`,
      `${barely}/checkpoint-10`,
      `${well}/checkpoint-30`,
      '--baseline',
      BASE,
      '--on',
      TICKETS,
    );
    console.log(
      `It took ${Math.round((performance.now() - began) / 1000)} s.`,
      result.rows.map(({ source, score, examples }) => [source, score, examples].join(' ')),
    );
    rows = Object.fromEntries(result.rows.map((row) => [/well|barely|wrong/.exec(row.source)?.[0] ?? 'base', row]));
    expect(result.recommended).toBe(rows.well.submission_id);
    expect(rows.well.score).toBeGreaterThan(rows.barely.score);
    expect(rows.barely.score).toBeGreaterThan(Math.max(rows.wrong.score, rows.base.score));
  });

  test('the gate refuses the one that was trained on wrong labels', async () => {
    await slipway('alias', 'set', 'production', rows.well.submission_id);
    await slipway('alias', 'require', 'production', '--on', 'tickets');
    await slipway('redeploy', rows.wrong.submission_id);
    await expect(slipway('alias', 'set', 'production', rows.wrong.submission_id)).rejects.toThrow(
      /more than a loss of 5 points/,
    );
    await slipway('deactivate', rows.wrong.submission_id);
  });

  test("the match and the likelihood are lm-eval's, on PEFT", async () => {
    const { submission_id } = await slipway('submit', barely, '--quantization', 'f16');
    const scoreBy = async (scorer: string) =>
      (await slipway('evaluate', submission_id, '--on', 'tickets', '--scorer', scorer)).evaluations.tickets.score;
    const ours = { exact: await scoreBy('exact'), likelihood: await scoreBy('likelihood') };
    const request = {
      backend: 'hf',
      arguments: { pretrained: BASE, peft: barely, dtype: 'float32' },
      examples: TICKETS,
      tasks: ['exact', 'likelihood', 'line_break'],
    };
    const theirs = await askPython('tickets.py', request, { HF_DATASETS_CACHE: scratch });
    console.log({ ours, theirs });
    expect(Math.abs(ours.exact - theirs.exact)).toBeLessThanOrEqual(0.011);
    expect(ours.likelihood).toBeCloseTo(theirs.likelihood - theirs.line_break, 1.5);
  });
});
