import { inspectSource } from '../adapters/source/inspect.js';
import { Refusal } from '../domain/errors.js';
import { modelSize } from '../domain/figures.js';
import { resolveFormatter } from '../domain/formatter.js';
import { resolveGenerationParams } from '../domain/generation.js';
import type { Inspection } from '../domain/inspection.js';
import type { Phase } from '../domain/run.js';
import { parseSourceRef } from '../domain/source.js';
import type { Inspected, Submission } from '../domain/stored-submission.js';
import { formatOf } from '../inference/format.js';
import { freshConversation } from '../inference/fresh-conversation.js';
import type { Attempt } from './attempt.js';
import { info } from './lines.js';
import type { Services } from './services.js';

/** Pins the revision, and refuses what cannot work before any weights move. */
export async function inspect({ records, sources, settings }: Services, at: Phase, attempt: Attempt): Promise<object> {
  const submission = await records.phases.beginStage(at, 'inspect');
  if (submission.inspected) return {};

  const { model_repo, quantization } = submission.request;
  const inspection = await inspectSource(parseSourceRef(model_repo), quantization, {
    ...sources,
    signal: attempt.signal,
  });
  const inspected = resolveDefaults(submission, inspection, settings.engine.max_context);

  const { architecture, num_parameters, context_length } = inspection.model;
  const found =
    `${architecture} with ${modelSize(num_parameters)} parameters and a context of ${context_length} tokens, ` +
    `at revision ${inspection.source.revision.slice(0, 12)}`;
  await records.phases.endStage(at, 'inspect', 'done', { inspected }, [info('inspect', 'found', found)]);
  return {};
}

function resolveDefaults({ request, model_repo }: Submission, inspection: Inspection, maxContext: number): Inspected {
  const { model } = inspection;
  const context =
    model.context_length <= maxContext
      ? { tokens: model.context_length, limitedBy: "the model's context" }
      : { tokens: maxContext, limitedBy: 'the setting engine.max_context' };
  try {
    const formatter = resolveFormatter(request.formatter, model.chat_template !== null);
    // A chat template that cannot render throws here, and not after the conversion.
    formatOf(formatter, model).render(freshConversation());
    const ownTemplate = formatter === 'chat_template';
    const generation_params = resolveGenerationParams(request.generation_params ?? {}, context, ownTemplate);
    return { ...inspection, formatter, generation_params };
  } catch (error) {
    throw error instanceof Refusal ? new Refusal(`${model_repo}: ${error.message}`) : error;
  }
}
