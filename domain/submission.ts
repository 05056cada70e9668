import { z } from 'zod';
import { messageOf } from './errors.js';
import { choice, line, onOrOff, scalar } from './fields.js';
import { formatterChoice } from './formatter.js';
import { generationParams } from './generation.js';
import { QUANTIZATIONS } from './quantization.js';
import { parseSourceRef } from './source.js';

const modelRepo = line(4096).superRefine((model, context) => {
  try {
    if (model) parseSourceRef(model);
  } catch (error) {
    context.addIssue({ code: 'custom', message: messageOf(error) });
  }
});

/** A submission file, and the body of `POST /api/submissions`. */
export const submissionRequest = z.strictObject({
  model_repo: modelRepo.describe('owner/name[@revision], a Hub URL, or the absolute path of a folder or .gguf file'),
  repo_name: line(128).optional().describe('For a source on disk: the repo name in place of local/<folder name>'),
  model_name: line(128).optional(),
  quantization: choice(QUANTIZATIONS)
    .optional()
    .describe('Default: q8_0 for llama.cpp, none for vLLM. A ready GGUF keeps its own'),
  hardware: line(63).optional().describe("One of the operator's hardware classes"),
  reward_model: line(64).optional().describe('Used only when best_of is above 1'),
  generation_params: generationParams.partial().optional(),
  formatter: formatterChoice.optional().describe("Default: the model's own chat template, else pygmalion"),
  evaluate_only: onOrOff.optional().describe('Deactivate the model once it is profiled and scored'),
  labels: z
    .record(line(63), scalar(256))
    .refine((labels) => Object.keys(labels).length <= 64, 'may have at most 64 labels')
    .optional(),
});
export type SubmissionRequest = z.output<typeof submissionRequest>;
export type SubmissionInput = z.input<typeof submissionRequest>;

/** What a resubmission changes. */
export const submissionChanges = submissionRequest.partial();
