import { z } from 'zod';
import { formatter } from '../inference/formatter.js';
import { generationParams } from '../inference/generation.js';
import { memoryNeed } from '../capacity/memory-need.js';
import { submissionRecord } from './record.js';
import { STAGES } from './status.js';

/** What a submission would do, found without making one. */
export const dryRun = z.object({
  submission_id: z.string().describe('The id that it would get now'),
  model_repo: z.string(),
  revision: z.string(),
  base_model: submissionRecord.shape.base_model,
  kind: submissionRecord.shape.kind.unwrap(),
  model_architecture: z.string(),
  model_num_parameters: z.number(),
  model_size: z.string(),
  context_length: z.int(),
  output_labels: submissionRecord.shape.output_labels,
  quantization: z.string(),
  source_bytes: z.number(),
  artifact_bytes: z.number(),
  artifact_uri: z.string(),
  memory_needed: memoryNeed,
  generation_params: generationParams,
  lengths: submissionRecord.shape.lengths.unwrap(),
  formatter,
  sample_input: z.string().describe('A short conversation, as the model would be given it'),
  plan: z.array(z.object({ stage: z.enum(STAGES), does: z.string() })),
  manifest: submissionRecord.shape.manifest,
});
export type DryRun = z.output<typeof dryRun>;
