import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { battleRun, runRequest, type BattleRun } from '../../domain/arena/api.js';
import { Refusal, rootMessageOf } from '../../domain/support/errors.js';
import { whyCannotRank } from '../../domain/inference/reward.js';
import { saved } from '../../domain/submission/stored.js';
import { requireAdmin } from '../access/authorize.js';
import type { App, Context } from '../support/context.js';
import { ERRORS, HttpError, temporalDidNot } from '../support/errors.js';

const params = z.object({ id: z.string() });

export function battleRunRoutes(app: App, context: Context): void {
  const { records, temporal } = context;
  const find = async (run_id: string): Promise<BattleRun> => {
    const [run] = await records.battleRuns.list({ run_id });
    if (run) return run;
    throw new HttpError(
      404,
      'not_found',
      `There is no run ${JSON.stringify(run_id)}. \`slipway battles runs\` lists them.`,
    );
  };

  app.post(
    '/api/battles/runs',
    {
      schema: {
        summary: 'Start battles that a model judges',
        body: runRequest,
        response: { 201: battleRun, ...ERRORS },
      },
    },
    async ({ body, caller, log }, reply) => {
      requireAdmin(caller);
      const run_id = `battles-${randomBytes(4).toString('hex')}`;
      const run = { ...(await castOf(context, body)), run_id, battles: body.battles, actor: caller.developer_uid };
      if (!(await records.battleRuns.create(run))) throw new Refusal(`The judge ${run.judge} is being taken down.`);
      await temporal
        .startBattleRun(run_id)
        .catch((error: unknown) => log.warn(`The reconciler will start ${run_id}: ${rootMessageOf(error)}`));
      return reply.status(201).send(await find(run_id));
    },
  );

  const listed = z.object({ runs: z.array(battleRun).describe('Newest first') });
  app.get(
    '/api/battles/runs',
    { schema: { summary: 'List runs', response: { 200: listed, ...ERRORS } } },
    async () => ({
      runs: await records.battleRuns.list(),
    }),
  );

  const response = { 200: battleRun, ...ERRORS };
  app.get('/api/battles/runs/:id', { schema: { summary: "A run's progress", params, response } }, (request) =>
    find(request.params.id),
  );

  app.post(
    '/api/battles/runs/:id/cancel',
    { schema: { summary: 'Ask a run to stop; what it has judged stays', params, response } },
    async ({ params: { id }, caller }) => {
      requireAdmin(caller);
      if ((await find(id)).status === 'running') {
        await temporal.cancelBattleRun(id).catch(temporalDidNot('take the cancel'));
      }
      return find(id);
    },
  );
}

async function castOf(
  { gateway, records, settings }: Context,
  asked: z.output<typeof runRequest>,
): Promise<Pick<BattleRun, 'judge' | 'models'>> {
  const deployed = await gateway.models();
  const idOf = (name: string): string => gateway.directory.aliases.get(name) ?? name;
  const name = asked.judge.toLowerCase() === 'default' ? settings.reward_model : asked.judge;
  if (!name)
    throw new Refusal('Name a judge: a deployed reward model or chat model. The settings have no reward_model.');
  const judge = deployed.has(idOf(name)) && (await records.submissions.get(idOf(name)));
  if (!judge) throw new Refusal(`The judge ${name} is not a deployed model.`);
  const { model, reward_score } = saved(judge, 'inspected');
  const unfit = model.scoring && whyCannotRank(model, reward_score);
  if (unfit) throw new Refusal(`${judge.id} cannot judge: ${unfit}.`);

  const players = [...deployed.values()].filter(({ id, canFight }) => canFight && id !== judge.id).map(({ id }) => id);
  const models = asked.models?.map((each) => {
    if (players.includes(idOf(each))) return idOf(each);
    throw new Refusal(`${each} cannot fight: it must be a deployed chat model, and not the judge.`);
  });
  const count = models ? new Set(models).size : players.length;
  if (count < 2) throw new Refusal(`Battles need two deployed chat models besides the judge. There are ${count}.`);
  return { judge: judge.id, models: models ?? null };
}
