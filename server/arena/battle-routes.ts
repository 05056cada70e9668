import { z } from 'zod';
import { battle, battleImport, imported, importOptions, vote, voteRequest } from '../../domain/arena/api.js';
import { conversation } from '../../domain/inference/chat.js';
import { holdBattle } from '../../inference/arena/battle.js';
import { requireAdmin } from '../access/authorize.js';
import type { App, Context } from '../support/context.js';
import { ERRORS, HttpError } from '../support/errors.js';
import { withBodyInFile } from './spool.js';
import { whenClientLeaves } from '../support/route-options.js';

export function battleRoutes(app: App, context: Context): void {
  app.post(
    '/api/battles',
    {
      schema: {
        summary: 'Two anonymous replies to a conversation',
        body: conversation,
        response: { 201: battle, ...ERRORS },
      },
    },
    async ({ body, caller }, reply) =>
      reply.status(201).send(await holdBattle(context, body, caller, whenClientLeaves(reply))),
  );

  app.post(
    '/api/battles/:id/vote',
    {
      schema: {
        summary: 'Vote once, and learn who the models were',
        params: z.object({ id: z.uuid() }),
        body: voteRequest,
        response: { 200: vote, ...ERRORS },
      },
    },
    async ({ params: { id }, body: { winner, unless_voted }, caller }) => {
      const asker = caller.role === 'admin' ? undefined : caller.developer_uid;
      const stands = await context.records.battles.vote({ battle_id: id, winner, asker });
      if (!stands) throw new HttpError(404, 'not_found', `This key has asked for no battle ${id}.`);
      if (stands.winner === winner || unless_voted) return stands;
      throw new HttpError(409, 'already_voted', `The vote on this battle is ${stands.winner}, and cannot be changed.`);
    },
  );

  app.get(
    '/api/battles/imports',
    {
      schema: {
        summary: 'Imports, newest first',
        response: { 200: z.object({ imports: z.array(battleImport) }), ...ERRORS },
      },
    },
    async () => ({ imports: await context.records.outcomes.imports() }),
  );

  app.post(
    '/api/battles/imports/:id/undo',
    {
      schema: {
        summary: 'Take back the battles that an import added. A repeat changes nothing',
        params: z.object({ id: z.string() }),
        response: { 200: battleImport, ...ERRORS },
      },
    },
    async ({ params: { id }, caller }) => {
      requireAdmin(caller);
      const undone = await context.records.outcomes.undo(id, caller.developer_uid);
      if (undone) return undone;
      throw new HttpError(404, 'not_found', `There is no import ${id}. \`slipway battles imports\` lists them.`);
    },
  );

  // In a scope of its own, where a body of any type is left unread.
  app.register((scope: App) => {
    scope.removeAllContentTypeParsers();
    scope.addContentTypeParser('*', (_request, _body, done) => done(null));
    scope.post(
      '/api/battles/import',
      {
        schema: {
          summary: 'Take outcomes from elsewhere: a body of CSV, JSON Lines or JSON, all or nothing',
          querystring: importOptions,
          response: { 200: imported, ...ERRORS },
        },
      },
      ({ raw, query, caller }) => {
        requireAdmin(caller);
        return withBodyInFile(raw, (path) => context.standings.import(path, query, caller.developer_uid));
      },
    );
    return Promise.resolve();
  });
}
