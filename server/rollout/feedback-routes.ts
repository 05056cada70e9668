import { feedbackReceipt, feedbackRequest } from '../../domain/rollout/feedback.js';
import type { App, Context } from '../support/context.js';
import { ERRORS, HttpError } from '../support/errors.js';

export function feedbackRoutes(app: App, { records, router }: Context): void {
  app.post(
    '/api/feedback',
    {
      schema: {
        summary: 'Give a thumb or a score to a response. A second replaces the first',
        body: feedbackRequest,
        response: { 200: feedbackReceipt, ...ERRORS },
      },
    },
    async ({ body: { response_id, thumb, score = Number(thumb === 'up') } }) => {
      const origin = router.responseIds.read(response_id);
      const submission_id = origin && (await records.feedback.put(origin.bare, origin, score));
      if (submission_id) return { response_id, submission_id, score };
      const why = origin
        ? 'The model that gave that response has been deleted'
        : 'No response of this Slipway has that id';
      throw new HttpError(404, 'not_found', `${why}. Send the \`id\` of an answer, whole.`);
    },
  );
}
