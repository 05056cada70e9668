import { stringify } from 'yaml';
import type { DryRun } from '../../../client/api.js';
import { lengthsText } from '../../../domain/inference/lengths.js';
import { formatBytes } from '../../../domain/support/figures.js';
import { stageTitle } from './stage.js';
import type { Colors } from '../../support/view/terminal.js';
import { oneLine, printable, table } from '../../support/view/text.js';

export function dryRunText(found: DryRun, { bold, dim }: Colors): string {
  const { total, weights, cache } = found.memory_needed;
  const own =
    found.lengths.context === found.context_length ? '' : `the model has ${found.context_length}, and is served with `;
  const facts = [
    ['Model', `${found.model_repo} at ${found.revision}`],
    ...(found.base_model ? [['Base', `${found.base_model.model_repo} at ${found.base_model.revision}`]] : []),
    ['Architecture', `${found.model_architecture}, ${found.model_num_parameters.toLocaleString('en')} parameters`],
    ['Kind', found.output_labels ? `${found.kind}: ${found.output_labels.join(', ')}` : found.kind],
    ['Context', own + lengthsText(found.lengths)],
    ['Artifact', `${formatBytes(found.artifact_bytes)} of ${found.quantization}, at ${found.artifact_uri}`],
    [
      'Memory',
      `about ${formatBytes(total)}: ${formatBytes(weights)} of weights${cache ? `, ${formatBytes(cache)} of cache` : ''} and the engine`,
    ],
  ];
  const section = (title: string, rows: string[][]): string =>
    `${bold(title)}\n${table(
      rows.map(([name = '', value = '']) => [dim(name), oneLine(value)]),
      '  ',
    )}`;
  return [
    section(`It would be ${oneLine(found.submission_id)}`, facts),
    section(
      'Plan',
      found.plan.map(({ stage, does }) => [stageTitle(stage), does]),
    ),
    `${bold('Manifest')}\n${printable(stringify(found.manifest, { lineWidth: 0 }).trimEnd()).replace(/^/gm, '  ')}`,
    'Nothing was submitted.',
  ].join('\n\n');
}
