import { z } from 'zod';
import { aliasChange, aliasMove, aliasName, aliasRequest, rollback } from '../../domain/inference/alias.js';
import { sharesOf, wholly } from '../../domain/inference/targets.js';
import { submissionRecord } from '../../domain/submission/record.js';
import { requireMover, requireOwner } from '../access/authorize.js';
import { historyOf, moveAlias } from './aliasing.js';
import { rollBackAlias } from './rollback.js';
import { findSubmission, present, type App, type Context } from '../support/context.js';
import { ERRORS, HttpError } from '../support/errors.js';
import { idParams } from '../support/route-options.js';

const params = z.object({ name: aliasName });
const response = { 200: aliasMove, ...ERRORS };

export function aliasRoutes(app: App, context: Context): void {
  const { aliases } = context.records;

  const listed = z.object({ aliases: z.array(aliasMove) });
  app.get(
    '/api/aliases',
    { schema: { summary: 'The move that stands, for each alias', response: { 200: listed, ...ERRORS } } },
    async () => ({ aliases: await aliases.current() }),
  );

  const history = z.object({ moves: z.array(aliasMove).describe('Newest first') });
  app.get(
    '/api/aliases/:name/history',
    { schema: { summary: "An alias's moves", params, response: { 200: history, ...ERRORS } } },
    async ({ params: { name } }) => ({ moves: (await historyOf(context, name)).reverse() }),
  );

  app.put(
    '/api/aliases/:name',
    {
      schema: {
        summary: 'Point an alias at a deployed model, or split it between several',
        params,
        body: aliasRequest,
        response,
      },
    },
    ({ params: { name }, body: { submission_id, split, reason = null, after }, caller }) => {
      requireMover(caller, name);
      const targets = split ? sharesOf(split) : wholly(submission_id!);
      return moveAlias(context, { name, action: 'set', targets, actor: caller.developer_uid, reason, after });
    },
  );

  app.post(
    '/api/aliases/:name/rollback',
    {
      schema: {
        summary: 'End its rollout, or else undo the last move that is not undone yet',
        params,
        body: aliasChange,
        response: { ...response, 200: rollback },
      },
    },
    ({ params: { name }, body: { reason = null, after }, caller }) => {
      requireMover(caller, name);
      return rollBackAlias(context, { name, actor: caller.developer_uid, reason, after });
    },
  );

  app.post(
    '/api/aliases/:name/remove',
    { schema: { summary: 'Let an alias lead nowhere; its history stays', params, body: aliasChange, response } },
    async ({ params: { name }, body: { reason = null, after }, caller }) => {
      requireMover(caller, name);
      await historyOf(context, name);
      return moveAlias(context, { name, action: 'remove', targets: [], actor: caller.developer_uid, reason, after });
    },
  );

  const summaries = {
    pin: 'Protect a model from deactivation and teardown',
    unpin: "Remove your pin or, as an admin, everyone's",
  };
  for (const action of ['pin', 'unpin'] as const) {
    app.post(
      `/api/submissions/:id/${action}`,
      { schema: { summary: summaries[action], params: idParams, response: { 200: submissionRecord, ...ERRORS } } },
      async ({ params: { id }, caller }) => {
        const submission = await findSubmission(context, id);
        requireOwner(caller, submission);
        if (action === 'unpin') await aliases.unpin(id, caller.developer_uid, { all: caller.role === 'admin' });
        else if (!(await aliases.pin(id, caller.developer_uid))) {
          throw new HttpError(409, 'not_applicable', `${id} is over, or is being taken down. There is nothing to pin.`);
        }
        return present(context, submission);
      },
    );
  }
}
