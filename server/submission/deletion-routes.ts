import { StillNeeded } from '../../adapters/records/deletion/dependents.js';
import { deletionReceipt } from '../../domain/submission/deletion.js';
import { requireOwner } from '../access/authorize.js';
import type { App, Context } from '../support/context.js';
import { ERRORS, HttpError } from '../support/errors.js';
import { idParams } from '../support/route-options.js';

export function deletionRoutes(app: App, { records }: Context): void {
  app.delete(
    '/api/submissions/:id',
    {
      schema: {
        summary: 'Delete an ended submission, with all that is stored about it',
        params: idParams,
        response: { 200: deletionReceipt, ...ERRORS },
      },
    },
    async ({ params: { id }, caller }) => {
      const submission = await records.submissions.get(id);
      if (submission) requireOwner(caller, submission);
      else if (!(await records.deletions.get(id)))
        throw new HttpError(404, 'not_found', `There is no submission ${JSON.stringify(id)}.`);
      try {
        return (await records.deletions.delete(id, caller.developer_uid))!;
      } catch (error) {
        throw error instanceof StillNeeded ? new HttpError(409, 'not_applicable', error.message) : error;
      }
    },
  );
}
