import { stripVTControlCharacters } from 'node:util';
import { formatBytes } from '../../domain/figures.js';
import type { LatencyCheckRecord, StageRecord, SubmissionRecord } from '../../domain/record.js';
import type { Stage, StageOutcome, Status } from '../../domain/status.js';
import type { Colors } from './terminal.js';
import { age, duration, labelList, oneLine, printable, table } from './text.js';

type Color = 'green' | 'red' | 'yellow' | 'cyan' | 'dim';

const STATUS_COLORS: Record<Status, Color> = {
  pending: 'cyan',
  deployed: 'green',
  inactive: 'yellow',
  failed: 'red',
  cancelled: 'dim',
  torndown: 'dim',
};

const OUTCOME_MARKS: Record<StageOutcome, [string, Color]> = {
  done: ['✓', 'green'],
  cached: ['✓', 'green'],
  skipped: ['-', 'dim'],
  failed: ['✗', 'red'],
  cancelled: ['✗', 'yellow'],
};

export function stageTitle(stage: Stage): string {
  return stage.replace('_', ' ');
}

export function outcomeMark(outcome: StageOutcome, colors: Colors): string {
  const [mark, color] = OUTCOME_MARKS[outcome];
  return colors[color](mark);
}

export function currentStages({ stages, deployment }: SubmissionRecord): StageRecord[] {
  return stages.filter((stage) => stage.deployment === deployment);
}

export function stageTime({ seconds, started_at }: StageRecord, now: number): string {
  return duration(seconds ?? Math.max(0, now - Date.parse(started_at)) / 1000);
}

function statusText({ status, stage, health }: SubmissionRecord, colors: Colors): string {
  if (health === 'unhealthy') return colors.red(`${status} (unhealthy)`);
  return colors[STATUS_COLORS[status]](status === 'pending' && stage ? `pending (${stageTitle(stage)})` : status);
}

export function recordList(records: SubmissionRecord[], colors: Colors, now = Date.now(), width = Infinity): string {
  const rows = records.map((record) => [
    oneLine(record.submission_id),
    statusText(record, colors),
    oneLine(record.model_repo),
    oneLine(record.model_size ?? '-'),
    age(record.timestamp, now),
    labelList(record.labels),
  ]);
  const all = [['ID', 'STATUS', 'MODEL', 'SIZE', 'SUBMITTED', 'LABELS'].map(colors.bold), ...rows];
  // A narrow terminal loses columns from the right, which reads better than wrapped rows.
  for (let count = all[0]?.length ?? 0; ; count--) {
    const text = table(all.map((row) => row.slice(0, count)));
    if (
      count <= 2 ||
      stripVTControlCharacters(text)
        .split('\n')
        .every((line) => line.length <= width)
    )
      return text;
  }
}

export function recordDetails(record: SubmissionRecord, colors: Colors, now = Date.now()): string {
  const stages = currentStages(record).map((stage) => [
    `${stage.outcome ? outcomeMark(stage.outcome, colors) : colors.cyan('•')} ${stageTitle(stage.name)}`,
    stageTime(stage, now),
    stage.outcome ?? 'running',
  ]);
  const stagesTitle = record.deployment > 1 ? `Stages of deployment ${record.deployment}` : 'Stages';
  const sections = [
    `${colors.bold(oneLine(record.submission_id))}  ${statusText(record, colors)}\n${facts(record, colors, now)}`,
    stages.length > 0 && `${colors.bold(stagesTitle)}\n${table(stages, '  ')}`,
    record.latency_check && latencyDetails(record.latency_check, colors),
  ];
  return sections.filter(Boolean).join('\n\n');
}

function facts(record: SubmissionRecord, colors: Colors, now: number): string {
  const { formatter, model_size } = record;
  const parameters = Object.entries(record.generation_params).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
  const parameterLines = parameters.map((text, index) => (index % 3 === 2 ? `${text}\n` : `${text} `));
  const rows: [string, string | null][] = [
    ['Reason', record.status_reason],
    ['Changed', `${age(record.status_changed_at, now)} by ${record.status_actor}`],
    ['Submitted', `${record.timestamp.replace(/\.\d+Z$/, 'Z')} by ${record.developer_uid}`],
    ['Name', record.model_name],
    ['Model', record.model_repo],
    ['Source', record.source === record.model_repo ? null : record.source],
    ['Revision', record.revision],
    ['Architecture', [record.model_architecture, model_size && `${model_size} parameters`].filter(Boolean).join(', ')],
    ['Engine', `${record.engine}, ${record.quantization}`],
    ['Outputs', record.output_labels?.join(', ') ?? null],
    ['Artifact', record.artifact_uri],
    ['Memory', record.memory_needed && `about ${formatBytes(record.memory_needed.total)}`],
    ['Tokenizer', record.tokenizer_check?.reason ?? null],
    ['Quality', record.quality_check?.reason ?? null],
    ['Formatter', formatter && (formatter === 'chat_template' ? "the model's own chat template" : 'five templates')],
    ['Generation', parameterLines.join('')],
    ['Labels', labelList(record.labels)],
    ['Temporal', record.temporal_url],
  ];
  return table(
    rows.flatMap(([name, value]) => (value ? [[colors.dim(name), printable(value.trimEnd())]] : [])),
    '  ',
  );
}

function latencyDetails({ passed, limit, percentile, rounds }: LatencyCheckRecord, colors: Colors): string {
  let verdict = 'no verdict';
  if (passed !== null) verdict = passed ? colors.green('passed') : colors.red('failed');
  const title = `${colors.bold('Latency check')}  ${verdict} (the limit is ${limit} s at p${percentile})`;
  if (rounds.length === 0) return title;

  const shown = [...new Set([50, percentile, 90, 99])].sort((a, b) => a - b);
  const figure = (seconds?: number | null): string => (typeof seconds === 'number' ? `${seconds.toFixed(3)} s` : '-');
  const header = ['Round', 'Answered', 'Failed', 'Mean', ...shown.map((each) => `p${each}`)].map(colors.dim);
  const rows = rounds.map((round, index) => [
    ...[index + 1, round.latencies.length, round.failed].map(String),
    figure(round.mean),
    ...shown.map((each) => figure(round.percentiles[each])),
  ]);
  const errors = rounds.flatMap((round, index) =>
    [...new Set(round.errors)].map((error) => `  Round ${index + 1}: ${oneLine(error)}`),
  );
  return [title, table([header, ...rows], '  '), ...errors].join('\n');
}
