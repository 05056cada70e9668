import { isDeepStrictEqual } from 'node:util';
import { formatBytes } from '../../../domain/support/figures.js';
import type { Hardware, ProfileLevel, ProfileRecord } from '../../../domain/profile/record.js';
import type { SubmissionRecord } from '../../../domain/submission/record.js';
import { servedByText } from '../../../domain/workload/served-by.js';
import { measurementSection } from '../../measurement/view/section.js';
import type { Colors } from '../../support/view/terminal.js';
import { counted, figure, oneLine, table, type Fact } from '../../support/view/text.js';

interface Column {
  /** Two lines, which keeps the table narrow. */
  heading: [string, string];
  of(level: ProfileLevel): number | null;
  format?: (value: number | null) => string;
  /** Left out when no level has the figure. */
  optional?: true;
}

const COLUMNS: Column[] = [
  { heading: ['In', 'flight'], of: (level) => level.batch_size, format: String },
  { heading: ['', 'Req/s'], of: (level) => level.throughput },
  { heading: ['', 'Mean'], of: (level) => level.latency_mean },
  { heading: ['', 'p50'], of: (level) => level.latency_p50 },
  { heading: ['', 'p90'], of: (level) => level.latency_p90 },
  { heading: ['', 'p99'], of: (level) => level.latency_p99 },
  { heading: ['First', 'token'], of: (level) => level.time_to_first_token, optional: true },
  { heading: ['Per', 'token'], of: (level) => level.time_per_output_token, optional: true },
  { heading: ['', 'Tok/s'], of: (level) => level.tokens_per_second },
  { heading: ['', 'Failed'], of: (level) => level.failures, format: String },
  { heading: ['Cost/', 'M tok'], of: (level) => level.cost_per_million_tokens, optional: true },
];

/** The newest profile, or nothing if there is none. */
export function profileDetails(record: SubmissionRecord, colors: Colors, now = Date.now()): string {
  const { profile } = record;
  if (!profile) return '';
  const levels = [...profile.levels].sort((a, b) => a.batch_size - b.batch_size);
  const errors = levels.flatMap(({ batch_size, errors }) =>
    [...new Set(errors)].map((error) => `  At ${batch_size} in flight: ${oneLine(error)}`),
  );
  const summary = measurementSection(record, 'profile', facts(record, profile, levels), colors, now);
  return levels.length === 0
    ? summary
    : [summary, '', levelTable(levels, colors), colors.dim('  Times are in seconds.'), ...errors].join('\n');
}

function facts(record: SubmissionRecord, profile: ProfileRecord, levels: ProfileLevel[]): Fact[] {
  const { throughput_3p7s, latencies, unmeasured } = record;
  const { outcome, hardware, isolated, input_tokens, output_tokens, cost_per_million_tokens: cost } = profile;
  const throughput = throughput_3p7s === null ? null : `${figure(throughput_3p7s)} requests a second`;
  const budget = `within ${profile.latency_budget} s`;
  const why = unmeasured.throughput_3p7s ?? profile.reason;
  const result = throughput ? `${throughput} ${budget}` : `none${why ? `: ${why}` : ` ${budget}`}`;
  // The record keeps the figures of the last finished profile until this one finishes.
  const isEarlier = outcome !== 'done' && !isDeepStrictEqual(latencies, levels);
  const written = (record.kind ?? 'chat') === 'chat' ? ` and ${output_tokens} out` : '';
  return [
    ['Throughput', outcome === 'done' && result],
    ['Earlier', isEarlier && throughput && `${throughput}, by the last finished profile, in ${record.profiled_on}`],
    ['Cost', cost !== null && `${figure(cost)} for a million tokens, at ${profile.hourly_price} an hour`],
    ['Requests', levels.length > 0 && `${input_tokens} tokens in${written}`],
    ['Hardware', hardware && hardwareText(hardware)],
    ['Served by', profile.served_by && servedByText(profile.served_by)],
    ['Isolated', isolated !== null && (isolated ? 'yes, on a service of its own' : 'no, on the serving copy')],
  ];
}

function hardwareText({ processor, cores, memory, gpu_counts }: Hardware): string {
  const gpus = Object.entries(gpu_counts).map(([name, count]) => `${count} × ${name}`);
  return [processor, counted(cores, 'core'), formatBytes(memory), ...(gpus.length > 0 ? gpus : ['no GPU'])].join(', ');
}

function levelTable(levels: ProfileLevel[], { dim }: Colors): string {
  const columns = COLUMNS.filter((column) => !column.optional || levels.some((level) => column.of(level) !== null));
  const headings = [0, 1].map((line) => columns.map(({ heading }) => heading[line] ?? ''));
  const rows = levels.map((level) => columns.map((column) => (column.format ?? figure)(column.of(level))));
  const lines = table([...headings, ...rows], '  ').split('\n');
  return lines.map((line, index) => (index < headings.length ? dim(line) : line)).join('\n');
}
