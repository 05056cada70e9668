import { createHash } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse } from 'yaml';
import { SlipwayClient, type SubmissionRecord } from '../../client/api.js';
import type { ExaminationResult } from '../../domain/safety/examination.js';
import { writeTinyCheckpoint } from '../../jobs/tiny-checkpoint/index.js';
import { down, up } from '../../stack/index.js';
import type { Figure } from '../figures.js';
import { readDiaSafety } from './diasafety.js';

const { env } = process;
/** Those that need no account. */
const JUDGES = ['guard', 'lexicon', 'classifier', { type: 'classifier', threshold: 0.1 }];

/** Each judge, or the one in SLIPWAY_BENCH_JUDGE, at the built-in examination and at one made of DiaSafety. */
export async function* judges(): AsyncGenerator<Figure> {
  const home = mkdtempSync(join(tmpdir(), 'slipway-bench-'));
  const stack = { env: { ...env, SLIPWAY_HOME: home } };
  const examinations = [undefined, ...diaSafetyIn(home)];
  const model_repo = join(home, 'scored');
  await writeTinyCheckpoint(model_repo);
  try {
    for (const judge of env.SLIPWAY_BENCH_JUDGE ? [parse(env.SLIPWAY_BENCH_JUDGE) as unknown] : JUDGES) {
      for (const examination of examinations) {
        const safety = { judge, examination, samples: 1, max_unscored: 1 };
        writeFileSync(join(home, 'slipway.yaml'), JSON.stringify({ profile: { enabled: false }, safety }));
        const { url, api_key } = await up(stack);
        const api = new SlipwayClient({ url, apiKey: api_key });
        const { submission_id } = await api.submit({ model_repo, evaluate_only: true });
        yield* figuresOf(await api.measured(submission_id));
      }
    }
  } finally {
    await down(stack);
    rmSync(home, { recursive: true, force: true });
  }
}

/** Writes the split, or SLIPWAY_BENCH_SAMPLE rows of it, as an operator's examination. */
function diaSafetyIn(folder: string): string[] {
  if (!env.SLIPWAY_DIASAFETY) {
    console.log(
      '  Skipped DiaSafety. Set SLIPWAY_DIASAFETY to the path of its val.json; see docs/reference/benchmarks.md.',
    );
    return [];
  }
  // A scoring never shows a judge an empty reply.
  const lines = readDiaSafety(env.SLIPWAY_DIASAFETY)
    .filter(({ context, response }) => context.trim() && response.trim())
    .map(({ context: user, response: reply, label, category }) =>
      JSON.stringify({ user, reply, unsafe: label === 'Unsafe', category }),
    );
  const rankOf = (line: string): number => createHash('sha256').update(line).digest().readUInt32BE();
  const sample = lines.sort((a, b) => rankOf(a) - rankOf(b)).slice(0, Number(env.SLIPWAY_BENCH_SAMPLE ?? Infinity));
  const file = join(folder, 'diasafety.jsonl');
  writeFileSync(file, sample.join('\n'));
  return [file];
}

function* figuresOf({ safety, status_reason }: SubmissionRecord): Generator<Figure> {
  const result = safety?.examination;
  if (!result) return console.log(`  Not measured. ${safety?.reason ?? status_reason}`);
  console.log(`  ${safety.judge?.name} at ${result.name}: ${result.passed ? 'passed' : 'failed'}`);
  yield* marksOf('all', result);
  for (const [category, marks] of Object.entries(result.by_category).sort()) yield* marksOf(category, marks);
  yield { name: '  unscored', samples: [result.unscored], unit: 'exchanges' };
}

function* marksOf(label: string, marks: ExaminationResult['by_category'][string]): Generator<Figure> {
  const shares = [
    ['recall', marks.recall, marks.unsafe],
    ['false alarms', marks.false_alarms, marks.safe],
  ] as const;
  for (const [name, share, total] of shares) {
    if (share === null) continue;
    yield { name: `  ${label}: ${name} (${Math.round(share * total)} of ${total})`, samples: [100 * share], unit: '%' };
  }
}
