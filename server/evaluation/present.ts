import type { Answered } from '../../adapters/records/evaluation/evaluations.js';
import type {
  Comparison,
  ComparisonRow,
  ComparisonSummary,
  ExamplePage,
  ExampleQuery,
} from '../../domain/evaluation/comparison.js';
import { givesShares, scorerName } from '../../domain/evaluation/scorer.js';
import { setLabel, type Evaluation, type StoredComparison } from '../../domain/evaluation/stored.js';
import { percentileOf } from '../../domain/latency/rounds.js';
import type { SubmissionRecord } from '../../domain/submission/record.js';
import { spoken } from '../../inference/evaluation/score.js';
import { presentAll, type Context } from '../support/context.js';
import { HttpError } from '../support/errors.js';

const UNJUDGED = {
  score: null,
  interval: null,
  verdict: 'undecided',
  difference: null,
  more_examples: null,
  note: null,
} as const;

export async function summaryOf({ records }: Context, stored: StoredComparison): Promise<ComparisonSummary> {
  const { comparison_id, developer_uid, created_at, status, baseline, models, plan, reason } = stored;
  const set = (await records.exampleSets.find({ set_id: plan.set_id }))!;
  const result = status === 'done' ? stored.result : null;
  const measure = {
    on: setLabel(set),
    total: set.examples,
    scorer: scorerName(plan.scorer),
    is_share: givesShares(plan.scorer),
  };
  const advice = { recommended: result?.recommended ?? null, recommendation: result?.recommendation ?? reason };
  return { comparison_id, developer_uid, created_at, status, ...measure, baseline, models, ...advice };
}

/** The scores are those that it ended with. The rest is as the records have it now. */
export async function comparisonOf(context: Context, stored: StoredComparison): Promise<Comparison> {
  const { plan, models, status, baseline } = stored;
  const { submissions, evaluations } = context.records;
  const summary = await summaryOf(context, stored);
  const shown = await presentAll(context, await submissions.many(models));
  const progress = await evaluations.under(plan, models);
  const rows = models.map((id, at): ComparisonRow => {
    const record = shown.find(({ submission_id }) => submission_id === id)!;
    const judged = status === 'done' ? stored.result!.rows[at] : undefined;
    const { scored: examples = 0, failed = 0 } = progress[at] ?? {};
    const {
      source,
      labels,
      quantization,
      artifact_bytes,
      throughput_3p7s,
      family_friendly_score,
      family_friendly_interval,
    } = record;
    return {
      ...(judged ?? {
        submission_id: id,
        ...UNJUDGED,
        examples,
        failed,
        ...(id === baseline && { verdict: 'baseline' }),
      }),
      status: record.status,
      doing: status === 'running' ? doingOf(record, progress[at], summary.total) : null,
      source,
      labels,
      quantization,
      artifact_bytes,
      latency: percentileOf(record.latency_check?.rounds.flatMap(({ latencies }) => latencies) ?? [], 50),
      throughput_3p7s,
      family_friendly_score,
      family_friendly_interval,
    };
  });
  return { ...summary, rows: rows.sort((a, b) => (b.score ?? -Number.MAX_VALUE) - (a.score ?? -Number.MAX_VALUE)) };
}

function doingOf(
  { status, stage, waiting: [wait] }: SubmissionRecord,
  evaluation: Evaluation | undefined,
  total: number,
): string {
  if (evaluation?.reason) return evaluation.reason;
  if (status === 'pending')
    return wait ? `waits for ${wait.waits_for.split(',')[0]}` : (stage ?? status).replace('_', ' ');
  return `${evaluation?.scored ?? 0} of ${total} examples`;
}

/** The examples on which one model did better or worse than the one that it is set against, or did worst. */
export async function examplesOf(
  { records: { evaluations } }: Context,
  stored: StoredComparison,
  { model, only, limit }: ExampleQuery,
): Promise<ExamplePage> {
  if (!stored.models.includes(model))
    throw new HttpError(404, 'not_found', `${model} is not in ${stored.comparison_id}.`);
  const reference = stored.result?.reference ?? stored.baseline;
  const other = only === 'lowest' || reference === model ? null : reference;
  const [own, theirs] = await evaluations.under(stored.plan, [model, other ?? model]);
  if (!own || !theirs || (!other && only !== 'lowest')) return { count: 0, other, examples: [] };

  const { values, isShare } = await evaluations.scores(own);
  const against = await evaluations.scores(theirs);
  const scoreOf = (value: number): number => (Number.isNaN(value) ? (isShare ? 0 : -Number.MAX_VALUE) : value);
  const gaps = Array.from({ length: Math.min(values.length, against.values.length) }, (_, position) => {
    const mark = other ? scoreOf(against.values[position]!) : isShare ? 1 : Infinity;
    const score = scoreOf(values[position]!);
    return { position, score, gap: only === 'better' ? score - mark : mark - score };
  }).filter(({ gap }) => gap > 0);
  const positions = gaps
    .sort((a, b) => b.gap - a.gap || a.score - b.score)
    .slice(0, limit)
    .map(({ position }) => position);
  const beside = other ? await evaluations.answered(theirs, positions) : [];
  const answerOf = ({ answer, score, failure }: Answered): ExamplePage['examples'][number]['answer'] => ({
    text: answer ? spoken(answer) : null,
    score,
    failure,
  });
  const examples = (await evaluations.answered(own, positions)).map((row) => {
    const { messages, expected, expected_calls: calls } = row.example;
    const rival = beside.find(({ position }) => position === row.position);
    return {
      line: row.line,
      asked: messages.at(-1)!.content,
      expected: expected === undefined ? null : spoken({ text: expected, calls }),
      answer: answerOf(row),
      other: rival ? answerOf(rival) : null,
    };
  });
  return { count: gaps.length, other, examples };
}
