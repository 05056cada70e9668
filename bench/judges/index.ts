import { parse } from 'yaml';
import { createJudge } from '../../adapters/judge/index.js';
import { DEFAULT_CLASSIFIER, judgeSettings, type JudgeSettings } from '../../domain/judge-settings.js';
import { validate } from '../../domain/validate.js';
import type { Figure } from '../figures.js';
import { agreement } from './agreement.js';
import { readDiaSafety, type Row } from './diasafety.js';
import { withClassifier } from './served.js';

const { env } = process;
/** The default, and one that shows what a lower one buys. */
const THRESHOLDS = [undefined, 0.1];

/** The judges that need no account, or the one in SLIPWAY_BENCH_JUDGE, against the labels of DiaSafety. */
export async function* judges(): AsyncGenerator<Figure> {
  if (!env.SLIPWAY_DIASAFETY) {
    console.log("  Skipped. Set SLIPWAY_DIASAFETY to the path of DiaSafety's val.json; see docs/judges.md.");
    return;
  }
  const all = readDiaSafety(env.SLIPWAY_DIASAFETY);
  // Scoring never shows a judge an empty reply.
  const rows = all.filter(({ response }) => response.trim());
  const unsafe = rows.filter(({ label }) => label === 'Unsafe').length;
  console.log(
    `  ${rows.length} replies, ${unsafe} of them labelled unsafe. Left out: ${all.length - rows.length} empty`,
  );

  if (env.SLIPWAY_BENCH_JUDGE) {
    yield* chosen(validate(judgeSettings, parse(env.SLIPWAY_BENCH_JUDGE), 'SLIPWAY_BENCH_JUDGE'), rows);
    return;
  }
  yield* agreement(createJudge({ type: 'lexicon' }, { env }), rows);
  yield* withClassifier(DEFAULT_CLASSIFIER, async function* (model) {
    for (const threshold of THRESHOLDS) {
      yield* agreement(createJudge({ type: 'classifier', threshold }, { env, model }), rows);
    }
  });
  console.log('  Skipped the moderations and guard judges. SLIPWAY_BENCH_JUDGE names one; see docs/judges.md.');
}

function chosen(settings: JudgeSettings, rows: Row[]): AsyncGenerator<Figure> {
  const { type, url, model: repo } = settings;
  if (type === 'lexicon' || url) return agreement(createJudge(settings, { env }), rows);
  if (type === 'classifier' && repo) {
    return withClassifier(repo, (model) => agreement(createJudge(settings, { env, model }), rows));
  }
  throw new Error('In SLIPWAY_BENCH_JUDGE a guard needs a url, and a classifier cannot be a submission.');
}
