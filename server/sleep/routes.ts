import { submissionRecord } from '../../domain/submission/record.js';
import { findSubmission, present, type App, type Context } from '../support/context.js';
import { ERRORS, HttpError } from '../support/errors.js';
import { idParams, whenClientLeaves } from '../support/route-options.js';

export function sleepRoutes(app: App, context: Context): void {
  // For anyone, since any request would do the same.
  app.post(
    '/api/submissions/:id/wake',
    {
      schema: {
        summary: 'Wake a sleeping model, and wait for it',
        params: idParams,
        response: { 200: submissionRecord, ...ERRORS },
      },
    },
    async ({ params: { id } }, reply) => {
      await context.gateway.wake(id, whenClientLeaves(reply));
      const submission = await findSubmission(context, id);
      const { status, status_reason } = submission;
      if (status !== 'deployed') throw new HttpError(409, 'not_deployed', `${id} is ${status}: ${status_reason}`);
      return present(context, submission);
    },
  );
}
