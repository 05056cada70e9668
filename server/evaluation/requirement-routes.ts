import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { planOf } from '../../application/evaluation/plans.js';
import { requirementRequest, type AliasRequirement } from '../../domain/evaluation/api.js';
import { setLabel } from '../../domain/evaluation/stored.js';
import { aliasName } from '../../domain/inference/alias.js';
import { requireAdmin } from '../access/authorize.js';
import type { App, Context } from '../support/context.js';
import { ERRORS, HttpError } from '../support/errors.js';

const params = z.object({ name: aliasName });
const response = { 200: z.object({ requirement: requirementRequest.nullable() }), ...ERRORS };
const seen = requirementRequest
  .nullish()
  .describe('It is refused unless this is what is required now, or null for nothing');
const PATH = '/api/aliases/:name/requirement';

export function requirementRoutes(app: App, context: Context): void {
  const { aliasRequirements, exampleSets } = context.records;

  async function standing(name: string): Promise<{ requirement: AliasRequirement | null }> {
    const [found] = await aliasRequirements.list({ name });
    if (!found) return { requirement: null };
    const { set_id, ...how } = found.plan;
    const set = (await exampleSets.find({ set_id }))!;
    return { requirement: { on: `${set.developer_uid}/${setLabel(set)}`, ...how, margin: found.margin } };
  }

  async function refuseIfChanged(name: string, expected: AliasRequirement | null | undefined): Promise<void> {
    if (expected === undefined) return;
    const { requirement } = await standing(name);
    if (!isDeepStrictEqual(expected, requirementRequest.nullable().parse(requirement)))
      throw new HttpError(409, 'changed', `Nothing was done: someone has just changed what ${name} requires.`);
  }

  app.get(
    PATH,
    { schema: { summary: 'What a model must show before the alias moves to it', params, response } },
    ({ params: { name }, caller }) => {
      requireAdmin(caller);
      return standing(name);
    },
  );

  app.put(
    PATH,
    {
      schema: {
        summary: 'Require a model to be no worse than the incumbent',
        params,
        body: requirementRequest.safeExtend({ seen }),
        response,
      },
    },
    async ({ params: { name }, body: { seen: expected, ...body }, caller }) => {
      requireAdmin(caller);
      await refuseIfChanged(name, expected);
      await aliasRequirements.set({ name, plan: await planOf(context, body, caller), margin: body.margin });
      return standing(name);
    },
  );

  app.delete(
    PATH,
    { schema: { summary: 'Lift the requirement', params, body: z.strictObject({ seen }).nullish(), response } },
    async ({ params: { name }, body, caller }) => {
      requireAdmin(caller);
      await refuseIfChanged(name, body?.seen);
      await aliasRequirements.lift(name);
      return standing(name);
    },
  );
}
