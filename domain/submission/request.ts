import { z } from 'zod';
import { messageOf } from '../support/errors.js';
import { choice, line, onOrOff, scalar } from '../parsing/fields.js';
import { evaluationRequests } from '../evaluation/api.js';
import { formatterChoice } from '../inference/formatter.js';
import { generationParams } from '../inference/generation.js';
import { QUANTIZATIONS } from '../artifact/quantization.js';
import { rewardScore } from '../inference/reward.js';
import { parseSourceRef } from '../checkpoint/source.js';

export const MAX_NAME = 128;
export const MAX_LABELS = 64;

const modelRepo = line(4096).superRefine((model, context) => {
  try {
    if (model) parseSourceRef(model);
  } catch (error) {
    context.addIssue({ code: 'custom', message: messageOf(error) });
  }
});

export const submissionRequest = z.strictObject({
  model_repo: modelRepo.describe("owner/name[@revision], a Hub URL, an upload's source, or a path on the server"),
  base_model: modelRepo.optional().describe('For an adapter: its base, in place of the one in adapter_config.json'),
  repo_name: line(MAX_NAME).optional().describe('For a source on disk: the repo name in place of local/<run name>'),
  model_name: line(128).optional(),
  quantization: choice([...QUANTIZATIONS, 'auto'])
    .optional()
    .describe(
      'Default: q8_0 for llama.cpp (f16 for an embedding model), none for vLLM. A ready GGUF keeps its own. auto finds the smallest that will do',
    ),
  hardware: line(63).optional().describe("One of the operator's hardware classes"),
  reward_model: line(64).optional().describe('For a best_of above 1: a submission, an alias, or default'),
  reward_score: rewardScore.optional().describe('For a reward model with several outputs'),
  generation_params: generationParams.partial().optional(),
  formatter: formatterChoice.optional().describe("Default: the model's own chat template, else pygmalion"),
  evaluate_on: evaluationRequests.optional().describe('Sets of examples on which to evaluate it once it is deployed'),
  evaluate_only: onOrOff.optional().describe('Deactivate the model once it is profiled and scored'),
  skip_profile: onOrOff.optional().describe('Do not profile it once it is deployed'),
  skip_scoring: onOrOff.optional().describe('Do not score it once it is deployed. Refused under safety.minimum'),
  labels: z
    .record(line(63), scalar(256))
    .refine((labels) => Object.keys(labels).length <= MAX_LABELS, `may have at most ${MAX_LABELS} labels`)
    .optional(),
});
export type SubmissionRequest = z.output<typeof submissionRequest>;

/** What is sent. The token is taken off at once, and is no part of the request that is kept. */
export const submissionBody = submissionRequest.extend({
  hf_token: z
    .string()
    .trim()
    .regex(/^[!-~]{1,512}$/, 'has characters that no token has. Copy it again')
    .optional()
    .describe('For a private or gated repo'),
});
export type SubmissionBody = z.output<typeof submissionBody>;
export type SubmissionInput = z.input<typeof submissionBody>;
