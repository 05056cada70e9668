import type { JSX } from 'preact';
import type { SubmissionRecord } from '../../client/api.js';
import { evaluationSummary } from '../../domain/evaluation/text.js';
import { isOpen } from '../../domain/submission/status.js';
import { Card, Table } from '../parts/basics.js';
import { StartComparison } from './start.js';

export function ModelEvaluations({ record }: { record: SubmissionRecord }): JSX.Element | null {
  const { submission_id, kind, status, evaluations } = record;
  if (kind !== 'chat') return null;
  return (
    <Card title="Evaluations" aside={isOpen(status) && <StartComparison label="Evaluate" models={[submission_id]} />}>
      <Table
        label="Evaluations"
        rows={Object.entries(evaluations)}
        empty="It has not been evaluated on any examples."
        keyOf={([name]) => name}
        columns={[
          ['Examples', ([name, { version }]) => `${name}@${version}`, 'name'],
          ['Score', ([, each]) => evaluationSummary(each), 'name'],
        ]}
      />
    </Card>
  );
}
