import { lengthsText } from '../../../domain/inference/lengths.js';
import { shareText } from '../../../domain/statistics/share.js';
import { formatBytes } from '../../../domain/support/figures.js';
import type { SubmissionRecord } from '../../../domain/submission/record.js';
import { servedByText } from '../../../domain/workload/served-by.js';
import { PIPELINE_STAGES } from '../../../domain/submission/status.js';
import { latencyDetails } from '../../latency/view/details.js';
import { queueText, waitingOf } from '../../capacity/view/queue.js';
import { resultSections } from './results.js';
import { currentStages, outcomeMark, stageTime, stageTitle } from './stage.js';
import { statusText } from './status-text.js';
import type { Colors } from '../../support/view/terminal.js';
import { age, counted, factTable, labelList, oneLine, table, wrapped, type Fact } from '../../support/view/text.js';

// What is left of 80 columns beside a stage's name and time.
const QUEUE_WIDTH = 48;
const FACT_WIDTH = 64;

export function recordDetails(record: SubmissionRecord, colors: Colors, now = Date.now()): string {
  const stages = stageRows(record, colors, now);
  const stagesTitle = record.deployment > 1 ? `Stages of deployment ${record.deployment}` : 'Stages';
  const sections = [
    `${colors.bold(oneLine(record.submission_id))}  ${statusText(record, colors)}\n${facts(record, colors, now)}`,
    stages.length > 0 && `${colors.bold(stagesTitle)}\n${table(stages, '  ')}`,
    record.latency_check && latencyDetails(record.latency_check, record, colors),
    ...resultSections(record, colors, now),
  ];
  return sections.filter(Boolean).join('\n\n');
}

function stageRows(record: SubmissionRecord, colors: Colors, now: number): string[][] {
  const begun = currentStages(record);
  return PIPELINE_STAGES.flatMap((name) => {
    const waiting = waitingOf(record, name);
    const rows = begun
      .filter((stage) => stage.name === name && (stage.outcome !== null || !waiting))
      .map((stage) => [
        `${stage.outcome ? outcomeMark(stage.outcome, colors) : colors.cyan('•')} ${stageTitle(name)}`,
        stageTime(stage, now),
        stage.outcome ?? 'running',
      ]);
    if (!waiting) return rows;
    const waited = stageTime({ started_at: waiting.since, seconds: null }, now);
    return [...rows, [`${colors.yellow('•')} ${stageTitle(name)}`, waited, wrapped(queueText(waiting), QUEUE_WIDTH)]];
  });
}

function facts(record: SubmissionRecord, colors: Colors, now: number): string {
  const { formatter, model_size, sleep, feedback } = record;
  const parameters = Object.entries(record.generation_params).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
  const parameterLines = parameters.map((text, index) => (index % 3 === 2 ? `${text}\n` : `${text} `));
  const rows: Fact[] = [
    ['Reason', record.status_reason],
    ['Unhealthy', record.health_reason],
    ['Asleep', sleep && wrapped(`${age(sleep.since, now)}. ${sleep.reason}`, FACT_WIDTH)],
    [
      'Feedback',
      feedback?.interval && `${shareText(feedback.mean, feedback.interval)} of ${counted(feedback.count, 'response')}`,
    ],
    ['Changed', `${age(record.status_changed_at, now)} by ${record.status_actor}`],
    ['Submitted', `${record.timestamp.replace(/\.\d+Z$/, 'Z')} by ${record.developer_uid}`],
    ['Name', record.model_name],
    ['Model', record.model_repo],
    ['Source', record.source === record.model_repo ? null : record.source],
    ['Revision', record.revision],
    ['Base', record.base_model && `${record.base_model.model_repo} at ${record.base_model.revision}`],
    ['Architecture', [record.model_architecture, model_size && `${model_size} parameters`].filter(Boolean).join(', ')],
    ['Engine', `${record.engine}, ${record.quantization}`],
    ['Served by', record.served_by && servedByText(record.served_by)],
    ['Warning', record.served_by?.warning && wrapped(record.served_by.warning, FACT_WIDTH)],
    [
      'Hardware',
      (record.hardware !== 'default' || record.replicas > 1) &&
        `${record.hardware}, ${counted(record.replicas, 'replica')}`,
    ],
    ['Outputs', record.output_labels?.join(', ') ?? null],
    ['Artifact', record.artifact_uri],
    ['Memory', record.memory_needed && `about ${formatBytes(record.memory_needed.total)}`],
    ['Context', record.lengths && wrapped(lengthsText(record.lengths), FACT_WIDTH)],
    ['Tokenizer', record.tokenizer_check?.reason ?? null],
    ['Coherence', checkText(record, 'coherence_check')],
    ['Turns', record.turn_check?.passed === false && wrapped(record.turn_check.reason, FACT_WIDTH)],
    ['Quality', checkText(record, 'quality_check')],
    ['Formatter', formatter && (formatter === 'chat_template' ? "the model's own chat template" : 'five templates')],
    ['Generation', parameterLines.join('')],
    ['Reward model', (record.generation_params.best_of ?? 1) > 1 && record.reward_model],
    ['Rating', ratingText(record)],
    ['In use by', record.used_by.join(', ')],
    ['Purpose', record.evaluate_only && 'evaluation only'],
    ['Labels', labelList(record.labels)],
    ['Temporal', record.temporal_url],
  ];
  return factTable(rows, colors);
}

/** Nothing until the model has been verified. */
function checkText(record: SubmissionRecord, check: 'coherence_check' | 'quality_check'): string | null {
  const text = record[check]?.reason ?? `Not measured. ${record.unmeasured[check]}`;
  return record[check] || record.tokenizer_check ? wrapped(text, FACT_WIDTH) : null;
}

function ratingText({ celo_rating, celo_interval, num_wins, num_battles }: SubmissionRecord): string | null {
  if (!celo_interval) return null;
  const interval = `${celo_interval.low.toFixed(0)} to ${celo_interval.high.toFixed(0)}`;
  return `${celo_rating?.toFixed(0)} (${interval}); ${num_wins} won of ${counted(num_battles, 'battle')}`;
}
