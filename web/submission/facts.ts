// A record in words, for its own page and for a comparison.
import type { SubmissionRecord } from '../../client/api.js';
import { evaluationSummary } from '../../domain/evaluation/text.js';
import { lengthsText } from '../../domain/inference/lengths.js';
import { shownScore } from '../../domain/safety/score-text.js';
import type { Stage } from '../../domain/submission/status.js';
import { formatBytes } from '../../domain/support/figures.js';
import { servedByText } from '../../domain/workload/served-by.js';
import { escaped, pairsText } from '../forms/values.js';
import { counted, figure, percent, statusWord, titled } from '../text.js';
import { earlierDeployment } from './status.js';
import { rewardScoreText } from './submit/draft.js';

export type Facts = [name: string, value: string][];

function known(facts: [string, string | number | null | undefined | false][]): Facts {
  return facts.flatMap(([name, value]): Facts => (value || value === 0 ? [[name, String(value)]] : []));
}

/** Quotes show where spaces and line breaks are at stake. */
function worded([name, value]: [string, string | number | boolean | string[]]): [string, string] {
  if (typeof value === 'number') return [titled(name), String(value)];
  if (typeof value === 'boolean') return [titled(name), value ? 'Yes' : 'No'];
  return [
    titled(name),
    [value]
      .flat()
      .map((text) => `“${escaped(text)}”`)
      .join(', ') || 'None',
  ];
}

export function settingsOf(record: SubmissionRecord): Facts {
  const { base_model: base, served_by, lengths, formatter, reward_score } = record;
  return known([
    ['Repo', record.model_repo],
    ['Source', record.source],
    ['Revision', record.revision],
    ['Base', base && `${base.model_repo} at ${base.revision.slice(0, 12)}`],
    ['Developer', record.developer_uid],
    ['Labels', pairsText(record.labels)],
    ['Architecture', record.model_architecture],
    ['Size', record.model_size],
    ['Quantization', record.quantization],
    ['Engine', record.engine],
    ['Served by', served_by && servedByText(served_by)],
    ['Hardware class', record.hardware],
    ['Replicas', record.replicas],
    ['Context', lengths && lengthsText(lengths)],
    ...Object.entries(record.generation_params).map(worded),
    ['Formatter', formatter && (formatter === 'chat_template' ? "The model's own chat template" : 'Templates')],
    ...(typeof formatter === 'object' ? Object.entries(formatter ?? {}).map(worded) : []),
    ['Reward model', record.reward_model],
    ['Reward score', reward_score && rewardScoreText(reward_score)],
  ]);
}

export function feedbackNote({ count, interval }: NonNullable<SubmissionRecord['feedback']>): string {
  return `${interval ? `${figure(interval.low)} to ${figure(interval.high)} ` : ''}out of 1, from ${counted(count, 'response')}`;
}

export function resultsOf(record: SubmissionRecord): Facts {
  const {
    latency_check: check,
    quality_check: quality,
    memory_needed,
    artifact_bytes,
    throughput_3p7s,
    feedback,
  } = record;
  const score = shownScore(record);
  const profile = record.earlier_profile ?? record.profile;
  const marked = (text: string, isEarlier: unknown): string => (isEarlier ? `${text} (an earlier result)` : text);
  const checked = (stage: Stage, text: string): string => marked(text, earlierDeployment(record, stage));
  const latency = check?.pooled ? check.pooled.latency : check?.rounds.at(-1)?.percentiles[check.percentile];
  const verdict = check?.passed === null ? 'Undecided' : check?.passed ? 'Passed' : 'Failed';
  return known([
    ['Status', statusWord(record.status)],
    ...Object.entries(record.evaluations).map(([name, each]): [string, string] => [
      `Score on ${name}@${each.version}`,
      evaluationSummary(each),
    ]),
    [
      'Family-friendly',
      score && marked(`${score.figure} (${score.interval}), judged by ${score.judge}`, record.earlier_safety),
    ],
    ['Feedback', feedback && `${figure(feedback.mean)}: ${feedbackNote(feedback)}`],
    [
      'Requests a second',
      profile &&
        throughput_3p7s !== null &&
        marked(
          `${figure(throughput_3p7s)} within ${profile.latency_budget} s, at ${profile.input_tokens} tokens in and ${profile.output_tokens} out`,
          record.earlier_profile,
        ),
    ],
    ['Profiled on', record.profiled_on],
    [
      'Latency check',
      check &&
        checked(
          'latency_check',
          `${verdict}${check.close ? ' narrowly' : ''}: p${check.percentile} is ${figure(latency, 3)} s`,
        ),
    ],
    ['KL divergence', quality && checked('verify', figure(quality.kl_divergence, 3))],
    ['Same top token', quality && checked('verify', percent(quality.top_token_agreement))],
    ['Artifact', artifact_bytes && formatBytes(artifact_bytes)],
    ['Memory needed', memory_needed && formatBytes(memory_needed.total)],
  ]);
}
