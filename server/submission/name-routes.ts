import { z } from 'zod';
import { targetsOf } from '../../domain/inference/targets.js';
import { line } from '../../domain/parsing/fields.js';
import { MAX_PATH } from '../../domain/parsing/limits.js';
import { namedSubmissions, type NamedSubmissions } from '../../domain/submission/api.js';
import { withChoice } from '../../domain/submission/chosen-models.js';
import { folded } from '../../domain/submission/search.js';
import type { Submission } from '../../domain/submission/stored.js';
import { findSubmission, presentAll, type App, type Context } from '../support/context.js';
import { ERRORS, HttpError } from '../support/errors.js';

const MOST = 50;

export function nameRoutes(app: App, context: Context): void {
  app.get(
    '/api/names',
    {
      schema: {
        summary: 'The submissions that an id, an alias, a name or a repo stands for',
        querystring: z.strictObject({ name: line(MAX_PATH) }),
        response: { 200: namedSubmissions, ...ERRORS },
      },
    },
    async ({ query: { name } }) => {
      const [matched, found] = await resolve(context, name);
      return { matched, submissions: await presentAll(context, found) };
    },
  );
}

async function resolve(context: Context, name: string): Promise<[NamedSubmissions['matched'], Submission[]]> {
  const { submissions, aliases, deletions } = context.records;
  const wanted = folded(name);
  if ((await submissions.get(wanted)) ?? (await deletions.get(wanted)))
    return ['id', [await findSubmission(context, wanted)]];

  const targets = targetsOf(await aliases.last(wanted));
  if (targets.length > 0)
    return ['alias', await Promise.all(targets.map(({ submission_id }) => findSubmission(context, submission_id)))];

  const candidates = await submissions.list({ q: `\n${name}\n`, limit: MOST });
  const named = candidates.filter(({ request }) => folded(request.model_name ?? '') === wanted);
  if (named.length > 0) return ['name', named];
  const ofRepo = candidates.filter((each) =>
    [each.model_repo, withChoice(each).model_repo].map(folded).includes(wanted),
  );
  if (ofRepo.length > 0) return ['repo', ofRepo];
  throw new HttpError(404, 'not_found', `No submission has the id, alias, name or repo ${JSON.stringify(name)}.`);
}
