import { setImmediate as nextTurn } from 'node:timers/promises';
import pLimit from 'p-limit';
import { z } from 'zod';
import { findSet } from '../../application/evaluation/plans.js';
import {
  EXAMPLE_FILE_TOO_LARGE,
  exampleReading,
  exampleSet,
  MAX_EXAMPLE_FILE_BYTES,
  setName,
  type ExampleSet,
} from '../../domain/evaluation/api.js';
import { readExamples } from '../../domain/evaluation/example-file.js';
import type { StoredSet } from '../../domain/evaluation/stored.js';
import { chunksWithin } from '../../domain/parsing/limits.js';
import type { App, Context } from '../support/context.js';
import { ERRORS, HttpError } from '../support/errors.js';

export function exampleRoutes(app: App, { records }: Context): void {
  const { exampleSets } = records;
  const response = { 200: exampleSet, ...ERRORS };
  // Each is held in memory.
  const oneAtATime = pLimit(1);

  // In a scope of its own, where a body of any type is left unread.
  app.register((scope: App) => {
    scope.removeAllContentTypeParsers();
    scope.addContentTypeParser('*', (_request, _body, done) => done(null));
    scope.put(
      '/api/examples/:name',
      {
        schema: {
          summary: 'Store examples: a body of JSON Lines, JSON or CSV, all or nothing',
          params: z.object({ name: setName }),
          querystring: exampleReading,
          response,
        },
      },
      async ({ raw, params: { name }, query: { file = name, ...reading }, caller }) => {
        const isTooLarge = Number(raw.headers['content-length']) > MAX_EXAMPLE_FILE_BYTES;
        const chunks = isTooLarge ? undefined : await chunksWithin(raw, MAX_EXAMPLE_FILE_BYTES);
        if (!chunks) throw new HttpError(413, 'invalid_input', `${file} ${EXAMPLE_FILE_TOO_LARGE}`);
        return oneAtATime(async () =>
          shown(
            await exampleSets.add(caller.developer_uid, name, await readExamples(() => inTurns(chunks), file, reading)),
          ),
        );
      },
    );
    return Promise.resolve();
  });

  const listed = z.object({ sets: z.array(exampleSet) });
  app.get(
    '/api/examples',
    {
      schema: {
        summary: "Every version of the caller's sets, or for an admin of everyone's",
        response: { 200: listed, ...ERRORS },
      },
    },
    async ({ caller: { role, developer_uid } }) => ({
      sets: (await exampleSets.list(role === 'admin' ? {} : { developer_uid })).map(shown),
    }),
  );

  app.delete(
    '/api/examples/:name',
    {
      schema: {
        summary: 'Delete one version of a set, with the answers to it and the scores',
        params: z.object({ name: z.string() }),
        response,
      },
    },
    async ({ params: { name }, caller }) => {
      const set = await findSet(records, name, caller);
      await exampleSets.remove(set);
      return shown(set);
    },
  );
}

/** Other requests are served between them. */
async function* inTurns(chunks: Uint8Array[]): AsyncGenerator<Uint8Array> {
  for (const chunk of chunks) yield await nextTurn(chunk);
}

function shown({ set_id, digest, line_without_answer, ...set }: StoredSet): ExampleSet {
  return set;
}
