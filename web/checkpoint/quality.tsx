import type { JSX } from 'preact';
import type { SubmissionRecord } from '../../client/api.js';
import { Card, Figures } from '../parts/basics.js';
import { Verdict } from '../submission/status.js';
import { figure, percent } from '../text.js';

export function Quality({ record }: { record: SubmissionRecord }): JSX.Element {
  const { quality_check: check, coherence_check: coherence, quantization, unmeasured } = record;
  const passed = check?.passed ?? (coherence?.passed === false ? false : undefined);
  return (
    <Card title="Quantization damage" aside={<Verdict record={record} stage="verify" passed={passed} />}>
      {check ? (
        <Figures
          figures={[
            [
              'KL divergence',
              figure(check.kl_divergence, 3),
              `± ${figure(check.kl_divergence_error, 3)}. The limit is ${check.max_kl_divergence}`,
            ],
            [
              'Same top token',
              percent(check.top_token_agreement),
              `The minimum is ${percent(check.min_top_token_agreement)}`,
            ],
            [
              'Perplexity ratio',
              figure(check.perplexity_ratio, 3),
              `${quantization} against ${check.reference}, over ${check.tokens} tokens`,
            ],
          ]}
        />
      ) : (
        <p>Not measured. {unmeasured.quality_check}.</p>
      )}
      <p class="muted">Coherence: {coherence?.reason ?? `not measured. ${unmeasured.coherence_check}`}.</p>
      {record.turn_check?.passed === false && <p>{record.turn_check.reason}.</p>}
    </Card>
  );
}
