import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { Kysely } from 'kysely';
import pLimit from 'p-limit';
import { sqliteDialect } from '../../adapters/records/database/sqlite.js';
import type { Tables } from '../../adapters/records/database/tables.js';
import { fromRow } from '../../adapters/records/submission/submissions.js';
import { serviceName } from '../../domain/submission/ids.js';
import { initialState } from '../../domain/submission/stored.js';
import { TASK_QUEUE } from '../../domain/support/temporal-names.js';
import { processesWith } from '../../test/support/processes.js';
import { repeat, secondsOf, type Figure } from '../figures.js';
import { atRest } from '../scale/at-rest.js';
import { BenchStack, poll } from '../stack.js';
import { ONE_TOKEN, UNMEASURED } from './waking.js';

const FINE_TUNES = 50;
const ENGINES = 3;
const ASLEEP = Number(process.env.BENCH_SLEEPING_MODELS ?? 10_000);

/** Tiny models on real engines. Past the first fifty, the sleepers are copies of one's record, each with its own workflow. */
export async function* crowd(): AsyncGenerator<Figure> {
  const stack = await BenchStack.with({ ...UNMEASURED, capacity: { engines: ENGINES } });
  const { api } = stack;
  try {
    const generation_params = { max_output_tokens: 4, max_input_tokens: 256 };
    const ids = await repeat(
      FINE_TUNES,
      async () => (await api.submit({ model_repo: await stack.newRepo({}), generation_params })).submission_id,
    );
    for (const id of ids) await api.measured(id);

    let most = 0;
    const count = (): number => processesWith(stack.root).filter(({ args }) => /^\S*llama-server /.test(args)).length;
    const counting = setInterval(() => (most = Math.max(most, count())), 100);
    const seconds = await secondsOf(() => Promise.all(ids.map((id) => api.chat(id, ONE_TOKEN)))).finally(() =>
      clearInterval(counting),
    );
    yield { name: `${FINE_TUNES} models, all asked at once, have all answered after`, samples: [seconds], unit: 's' };
    yield { name: '  the most engines at one time', samples: [most], unit: 'engines', atMost: ENGINES };

    for (const id of ids) await api.signalAndWait(id, 'sleep');
    const copies = await copySleeper(stack, ids[0]!, ASLEEP - ids.length);
    yield* atRest(stack, ids, `${ASLEEP} asleep`);
    const wakes = await repeat(5, (run) => secondsOf(() => api.chat(copies[run]!, ONE_TOKEN)));
    yield { name: 'the first reply of one among them', samples: wakes, unit: 's' };
  } finally {
    await stack.stop();
  }
}

async function copySleeper({ env, info }: BenchStack, original: string, count: number): Promise<string[]> {
  const db = new Kysely<Tables>({ dialect: sqliteDialect(join(env.SLIPWAY_HOME!, 'slipway.db')) });
  const connection = await Connection.connect({ address: info.temporal_address });
  const { workflow } = new Client({ connection });
  const row = await db.selectFrom('submissions').selectAll().where('id', '=', original).executeTakeFirstOrThrow();
  const hold = await db.selectFrom('holds').selectAll().where('holder', '=', original).executeTakeFirstOrThrow();

  const ids = await pLimit(8).map(new Array<number>(count).keys(), async (at) => {
    const id = `bench-copy-${at}_v1`;
    const names = { id, number: FINE_TUNES + 1 + at, model_repo: `bench/copy-${at}`, service_name: serviceName(id) };
    const copy = { ...row, ...names, idempotency_key: null };
    await db.transaction().execute(async (trx) => {
      await trx.insertInto('submissions').values(copy).execute();
      await trx
        .insertInto('holds')
        .values({ ...hold, holder: id })
        .execute();
    });
    const args = [{ ...initialState(fromRow(copy)), recovering: false }];
    // The reconciler may have been quicker.
    await workflow.start('submission', {
      workflowId: id,
      taskQueue: TASK_QUEUE,
      args,
      workflowIdConflictPolicy: 'USE_EXISTING',
    });
    await poll(async () => !(await workflow.getHandle(id).describe()).raw.pendingWorkflowTask);
    return id;
  });
  await Promise.all([db.destroy(), connection.close()]);
  return ids;
}
