import type { JSX } from 'preact';
import type { SubmissionRecord } from '../../client/api.js';
import { Badge, Card } from '../parts/basics.js';
import { figure, percent } from '../text.js';

export function Quality({ record }: { record: SubmissionRecord }): JSX.Element {
  const { quality_check: check, coherence_check: coherence, quantization, unmeasured } = record;
  const passed = check?.passed ?? (coherence?.passed === false ? false : undefined);
  return (
    <Card title="Quantization damage" aside={passed !== undefined && <Badge status={passed ? 'passed' : 'failed'} />}>
      {check ? (
        <dl class="figures">
          <div>
            <dt>KL divergence</dt>
            <dd>
              {figure(check.kl_divergence, 3)}
              <small>
                ± {figure(check.kl_divergence_error, 3)}. The limit is {check.max_kl_divergence}
              </small>
            </dd>
          </div>
          <div>
            <dt>Same top token</dt>
            <dd>
              {percent(check.top_token_agreement)}
              <small>The minimum is {percent(check.min_top_token_agreement)}</small>
            </dd>
          </div>
          <div>
            <dt>Perplexity ratio</dt>
            <dd>
              {figure(check.perplexity_ratio, 3)}
              <small>
                {quantization} against {check.reference}, over {check.tokens} tokens
              </small>
            </dd>
          </div>
        </dl>
      ) : (
        <p>Not measured. {unmeasured.quality_check}.</p>
      )}
      <p class="muted">Coherence: {coherence?.reason ?? `not measured. ${unmeasured.coherence_check}`}.</p>
      {record.turn_check?.passed === false && <p>{record.turn_check.reason}.</p>}
    </Card>
  );
}
