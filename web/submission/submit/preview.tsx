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
  return (
    <>
      {input === undefined ? (
        <Empty>
          {success
            ? "Press Check to see a conversation in the model's own template."
            : 'Mend the templates to see a preview.'}
        </Empty>
      ) : (
        <Code label="Preview of the prompt">{input}</Code>
      )}
      {checked && (
        <div role="status">
          <p>
            <strong>{checked.submission_id}</strong> would be a {checked.model_size} {checked.model_architecture}, and
            need about {formatBytes(checked.memory_needed.total)} of memory.
          </p>
          <p>Its context would be {lengthsText(checked.lengths)}.</p>
          <ul>
            {checked.plan.map(({ stage, does }) => (
              <li>
                {titled(stage)}: {does}
              </li>
            ))}
          </ul>
        </div>
      )}
    </>
  );
}
