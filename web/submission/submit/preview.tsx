import type { JSX } from 'preact';
import type { DryRun } from '../../../client/api.js';
import { formatBytes } from '../../../domain/support/figures.js';
import {
  formatterChoice,
  resolveFormatter,
  SAMPLE_CONVERSATION,
  withTemplates,
} from '../../../domain/inference/formatter.js';
import { lengthsText } from '../../../domain/inference/lengths.js';
import { Code, Empty } from '../../parts/basics.js';
import { titled } from '../../text.js';

/** A model's own chat template is known only once a dry run has read it. */
export function Preview({ chosen, checked }: { chosen: unknown; checked?: DryRun }): JSX.Element {
  const { data, success } = formatterChoice.optional().safeParse(chosen);
  const formatter = resolveFormatter(data, true);
  const input = formatter === 'chat_template' ? checked?.sample_input : withTemplates(formatter, SAMPLE_CONVERSATION);
  if (input !== undefined) return <Code label="Preview of the prompt">{input}</Code>;
  return (
    <Empty>
      {success
        ? "Press Check to see a conversation in the model's own template."
        : 'Mend the templates to see a preview.'}
    </Empty>
  );
}

export function Plan({ checked }: { checked: DryRun }): JSX.Element {
  const { submission_id, model_size, model_architecture, quantization, base_model, memory_needed, lengths, plan } =
    checked;
  return (
    <div role="status">
      <p>
        <strong>{submission_id}</strong> would be a {model_size} {model_architecture} as {quantization}
        {base_model && `, merged with its base ${base_model.model_repo}`}, and need about{' '}
        {formatBytes(memory_needed.total)} of memory.
      </p>
      <details>
        <summary>What it would do</summary>
        <p>Its context would be {lengthsText(lengths)}.</p>
        <ul>
          {plan.map(({ stage, does }) => (
            <li>
              {titled(stage)}: {does}
            </li>
          ))}
        </ul>
      </details>
    </div>
  );
}
