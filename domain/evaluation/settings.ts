import { z } from 'zod';
import { duration, line, numeric, section } from '../parsing/fields.js';
import { serviceUrl, variableName } from '../safety/judge-settings.js';

const scorerService = z.strictObject({
  url: serviceUrl.describe(
    'It is posted `{messages, reply, tool_calls, expected}`, and answers `{score}`, from 0 to 1.',
  ),
  api_key_env: variableName.optional().describe("The name of the worker's environment variable that holds its key."),
});
export type ScorerService = z.output<typeof scorerService>;

export const evaluationSettings = section({
  on_deploy: z
    .array(line(200))
    .max(10)
    .default([])
    .describe("The admin's sets on which every chat model is evaluated once it is deployed."),
  request_timeout: duration.prefault('10m').describe('An example that takes longer has failed.'),
  quantization_margin: numeric(z.number().min(0))
    .default(0.05)
    .describe("How much of the unquantized model's score `quantization: auto` may lose."),
  scorers: z
    .record(line(63), scorerService)
    .default({})
    .describe('Services that score replies, by the name that `http:NAME` gives.'),
}).describe("Scoring models on their users' own examples: see [Evaluation](evaluation.md).");
