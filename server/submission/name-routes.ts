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

  // Its name is anyone's to choose, so a model that is named like a repo does not hide that repo's.
  const isNamed = ({ request }: Submission): boolean => folded(request.model_name ?? '') === wanted;
  const isOfRepo = (each: Submission): boolean =>
    [each.model_repo, withChoice(each).model_repo].map(folded).includes(wanted);
  const found: Submission[] = [];
  for (let before: number | undefined; found.length < MOST;) {
    // The search also finds those whose base or developer it is.
    const page = await submissions.list({ q: `\n${name}\n`, before, limit: MOST });
    found.push(...page.filter((each) => isNamed(each) || isOfRepo(each)));
    if (page.length < MOST) break;
    before = page.at(-1)!.number;
  }
  if (found.length > 0) return [found.every(isOfRepo) ? 'repo' : 'name', found.slice(0, MOST)];
  throw new HttpError(404, 'not_found', `No submission has the id, alias, name or repo ${JSON.stringify(name)}.`);
}
