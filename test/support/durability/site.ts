import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { TASK_QUEUE } from '../../../domain/support/temporal-names.js';
import type { TinyOptions } from '../../../jobs/tiny-checkpoint/index.js';
import { makeCheckpoint } from '../checkpoints.js';
import { Rig } from '../rig.js';
import { until } from '../until.js';

/** Only ends a run that hangs. A run waits through every other run's deaths too. */
export const TIMEOUT_MS = 900_000;
const generation_params = { max_output_tokens: 4, max_input_tokens: 300 };

/** The installation that all runs share, with a receiver for webhooks and three models for the arena. */
export class Site {
  readonly rig = new Rig();
  arena!: { judge: string; champion: string; challenger: string };
  readonly posts: { id: string; body: string }[] = [];
  private seed = 1000;
  private readonly receiver = createServer((request, response) => {
    text(request).then(
      (body) => response.end(String(this.posts.push({ id: String(request.headers['webhook-id']), body }))),
      () => response.destroy(),
    );
  });

  /** The next worker also profiles, scores and posts. */
  async open() {
    const { rig } = this;
    await once(this.receiver.listen(0, '127.0.0.1'), 'listening');
    const url = `http://127.0.0.1:${(this.receiver.address() as AddressInfo).port}`;
    const settings = { latency_check: { rule: 'best_round', requests: 2 }, store_keep: '1ms' };
    await rig.open(settings, { HOOK_SECRET: `whsec_${Buffer.from('a secret of this test alone').toString('base64')}` });
    const deploy = async (options: TinyOptions) =>
      rig.deploy({
        model_repo: await rig.newRepo(options),
        generation_params: options.labels ? {} : generation_params,
      });
    const [judge, champion, challenger] = await Promise.all([deploy({ labels: 1 }), deploy({}), deploy({})]);
    this.arena = { judge, champion, challenger };

    // Two rounds for each latency check, and no empty reply, which would be asked for again.
    rig.engineRules({ failRequests: [1], says: 'hello' });
    rig.settings({
      ...settings,
      profile: { levels: [1, 2], samples: 2, input_tokens: 32 },
      safety: { judge: 'lexicon', samples: 3 },
      arena: { promotion: { enabled: true } },
      following: { interval: '1ms' },
      webhooks: [{ name: 'all', url, secret_env: 'HOOK_SECRET' }],
    });
  }

  async close() {
    await this.rig.close();
    this.receiver.close().closeAllConnections();
  }

  /** A request for a model with weights of its own. */
  async newModel(name: string) {
    this.rig.hub.addRepo(`acme/${name}`, await makeCheckpoint(this.rig.root, { seed: ++this.seed }));
    return { model_repo: `acme/${name}`, generation_params };
  }

  /** Runs what a Schedule would. */
  execute(type: 'reconciler' | 'reconcilerDryRun' | 'arenaReview') {
    return this.rig.temporal.workflow.execute(type, {
      workflowId: `${type}-by-${randomUUID()}`,
      taskQueue: TASK_QUEUE,
    });
  }

  /** Many runs wait at once, so each looks seldom. */
  until<Value>(what: string, check: () => Value | Promise<Value>) {
    return until(what, async () => (await check()) || sleep(150), TIMEOUT_MS);
  }

  /** Until each change of status has been posted, and no workflow is posting one. */
  async told(id: string) {
    for (const { type, cursor } of await this.rig.events(id)) {
      if (type !== 'status') continue;
      const delivery = this.rig.temporal.workflow.getHandle(`webhook-all-${cursor}`);
      await this.until('a worker has started the delivery', () => delivery.describe().catch(() => undefined));
      await delivery.result();
    }
  }
}
