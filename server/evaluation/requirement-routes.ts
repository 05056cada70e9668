import { z } from 'zod';
import { planOf } from '../../application/evaluation/plans.js';
import { requirementRequest, type AliasRequirement } from '../../domain/evaluation/api.js';
import { setLabel } from '../../domain/evaluation/stored.js';
import { aliasName } from '../../domain/inference/alias.js';
import { requireAdmin } from '../access/authorize.js';
import type { App, Context } from '../support/context.js';
import { ERRORS } from '../support/errors.js';

const params = z.object({ name: aliasName });
const response = { 200: z.object({ requirement: requirementRequest.nullable() }), ...ERRORS };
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
        body: requirementRequest,
        response,
      },
    },
    async ({ params: { name }, body, caller }) => {
      requireAdmin(caller);
      await aliasRequirements.set({ name, plan: await planOf(context, body, caller), margin: body.margin });
      return standing(name);
    },
  );

  app.delete(
    PATH,
    { schema: { summary: 'Lift the requirement', params, response } },
    async ({ params: { name }, caller }) => {
      requireAdmin(caller);
      await aliasRequirements.lift(name);
      return standing(name);
    },
  );
}
