import { z } from 'zod';
import { evidenceOf } from '../../application/rollout/evidence.js';
import { startRollout } from '../../application/rollout/start.js';
import { steer } from '../../application/rollout/steer.js';
import { rollout, rolloutRequest, steerRequest, type Rollout } from '../../domain/rollout/api.js';
import { rolloutOf } from '../../domain/rollout/record.js';
import { isRollingOut, ROLLOUT_SIGNALS, type RolloutSignal } from '../../domain/rollout/status.js';
import type { StoredRollout } from '../../domain/rollout/stored.js';
import { requireMover } from '../access/authorize.js';
import { findSubmission, type App, type Context } from '../support/context.js';
import { ERRORS, HttpError } from '../support/errors.js';

const params = z.object({ id: z.string().describe("A rollout's id, or an alias for its newest") });
const response = { 200: rollout, ...ERRORS };
const MOST_LISTED = 100;

const SUMMARIES: Record<RolloutSignal, string> = {
  pause: 'Keep the traffic as it is. A candidate that is shown to be worse is still rolled back',
  resume: 'Go on after a pause',
  promote: 'Move the alias to the candidate now, without the evidence',
  abort: 'Give all traffic back to the incumbent',
};

export function rolloutRoutes(app: App, context: Context): void {
  const { records, temporal, gateway } = context;

  async function present(stored: StoredRollout): Promise<Rollout> {
    const evidence = isRollingOut(stored) ? await evidenceOf(records, stored) : [];
    const isAllPaused = (await records.pause.get()) !== null;
    return { ...rolloutOf(stored, evidence, isAllPaused), temporal_url: temporal.pageOf(stored.rollout_id) };
  }

  async function find(id: string): Promise<StoredRollout> {
    const found = (await records.rollouts.get(id)) ?? (await records.rollouts.list({ alias: id }, 1))[0];
    if (found) return found;
    throw new HttpError(
      404,
      'not_found',
      `There is no rollout of ${JSON.stringify(id)}. \`slipway rollouts list\` shows them.`,
    );
  }

  app.post(
    '/api/rollouts',
    { schema: { summary: 'Move an alias to a model step by step, on evidence', body: rolloutRequest, response } },
    async ({ body, caller }) => {
      requireMover(caller, body.alias);
      await findSubmission(context, body.submission_id);
      return present(await startRollout(context, body, caller.developer_uid));
    },
  );

  const listed = z.object({ rollouts: z.array(rollout).describe('Those that are open, and the newest hundred') });
  app.get(
    '/api/rollouts',
    {
      schema: {
        summary: 'List rollouts',
        querystring: z.object({ alias: z.string().optional() }),
        response: { 200: listed, ...ERRORS },
      },
    },
    async ({ query }) => {
      const all = [...(await records.rollouts.open(query)), ...(await records.rollouts.list(query, MOST_LISTED))];
      const distinct = [...new Map(all.map((each) => [each.rollout_id, each])).values()];
      return { rollouts: await Promise.all(distinct.map(present)) };
    },
  );

  app.get(
    '/api/rollouts/:id',
    { schema: { summary: 'One of those, with its evidence', params, response } },
    async ({ params: { id } }) => present(await find(id)),
  );

  for (const signal of ROLLOUT_SIGNALS) {
    app.post(
      `/api/rollouts/:id/${signal}`,
      { schema: { summary: SUMMARIES[signal], params, body: steerRequest, response } },
      async ({ params: { id }, body, caller }) => {
        const { rollout_id, alias } = await find(id);
        requireMover(caller, alias);
        const why = await steer(records, { rollout_id, signal, actor: caller.developer_uid, ...body });
        if (why)
          throw new HttpError(409, body.seen ? 'changed' : 'not_applicable', `Cannot ${signal} ${rollout_id}: ${why}`);
        await gateway.catchUp();
        return present(await find(rollout_id));
      },
    );
  }
}
