import { everyModelIn } from '../../application/checkpoint/choose-models.js';
import { admit } from '../../application/submission/admit.js';
import { parseSourceRef } from '../../domain/checkpoint/source.js';
import { chosenModels } from '../../domain/submission/chosen-models.js';
import { submissionRequest } from '../../domain/submission/request.js';
import type { App, Context } from '../support/context.js';
import { ERRORS } from '../support/errors.js';
import { whenClientLeaves } from '../support/route-options.js';

export function checkpointRoutes(app: App, context: Context): void {
  app.post(
    '/api/submissions/checkpoints',
    {
      schema: {
        summary: "List the whole models in a trainer's output folder or prefix, and make no submission",
        body: submissionRequest.pick({ model_repo: true }),
        response: { 200: chosenModels, ...ERRORS },
      },
    },
    async ({ body, caller }, reply) => {
      const { gate } = await admit(context, body, caller);
      const options = { ...context.sources, allowed: gate.allowed_sources, signal: whenClientLeaves(reply) };
      return everyModelIn(parseSourceRef(body.model_repo), options);
    },
  );
}
