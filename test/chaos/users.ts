import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowNotFoundError } from '@temporalio/client';
import { ApiError, UnreachableError } from '../../client/api.js';
import { MEASUREMENTS } from '../../domain/measurement/kinds.js';
import { isOpen, type Stage } from '../../domain/submission/status.js';
import { CAPACITY_WORKFLOW, conversionName } from '../../domain/support/temporal-names.js';
import { Dice } from './dice.js';
import type { Operation, Entry, Ledger, Order } from './ledger.js';
import { Models } from './models.js';
import type { Site } from './site.js';
import type { Watch } from './watch.js';

const USERS = 5;
const MOMENTS = ['inspect', 'convert', 'convert', 'deploy', 'verify', 'latency_check', 'profile', 'profile'] as const;
const MEDDLING: Operation[][] = [
  ['deactivate', 'redeploy'],
  ['deactivate', 'redeploy'],
  ['cancel'],
  ['cancel'],
  ['deactivate'],
  ['redeploy'],
  ['profile'],
  ['score'],
  ['Terminate a child'],
  ['Terminate a conversion'],
  ['Terminate capacity'],
];
/** At any other time there is nothing to terminate. */
const ONLY_DURING: Partial<Record<Operation, Stage>> = {
  'Terminate a child': 'profile',
  'Terminate a conversion': 'convert',
};
const ENDINGS: Operation[] = ['teardown', 'teardown', 'teardown', 'teardown', 'teardown', 'Cancel', 'Terminate'];

/** People who each take one submission after another through a random life. */
export class Users {
  private readonly models: Models;
  private lives = 0;

  constructor(
    private readonly site: Site,
    private readonly watch: Watch,
    private readonly ledger: Ledger,
    private readonly seed: string,
    private readonly stop: AbortSignal,
  ) {
    this.models = new Models(site);
  }

  /** When told to stop they leave their submissions as they are, so that there is every status to check. */
  async run() {
    const work = async () => {
      while (!this.stop.aborted) await this.live(++this.lives);
    };
    await Promise.all(Array.from({ length: USERS }, work));
  }

  private async live(number: number) {
    const dice = new Dice(`${this.seed} life ${number}`);
    const { model_repo, refusal } = await this.models.choose(dice, number);
    const entry: Entry = { key: String(number), refusal, evaluate_only: dice.chance(0.1), orders: [] };
    this.ledger.entries.push(entry);
    const request = {
      model_repo,
      evaluate_only: entry.evaluate_only,
      labels: { entry: entry.key },
      generation_params: { max_output_tokens: 4, max_input_tokens: 300 },
    };
    while (!entry.id && !this.stop.aborted) {
      entry.id = (await this.site.api.submit(request, entry.key).catch(unlessRefused))?.submission_id;
    }

    const meddling = Array.from({ length: dice.below(3) }, () => dice.pick(MEDDLING)).flat();
    for (const operation of [...meddling, dice.pick(ENDINGS)]) {
      await this.awaitMoment(entry, dice, ONLY_DURING[operation]);
      if (!this.stop.aborted)
        await send(this.site, entry, operation, { child: dice.pick(MEASUREMENTS), stop: this.stop });
    }
    // Temporal knows no workflow to cancel if the server died before it started one.
    if (!this.stop.aborted && !entry.orders.at(-1)?.acknowledged)
      await send(this.site, entry, 'teardown', { stop: this.stop });
    await this.until(() => !isOpen(this.watch.statusOf(entry.id!)));
  }

  /** At once, or during some stage, or mostly when all is done. */
  private async awaitMoment({ id = '', orders }: Entry, dice: Dice, during?: Stage) {
    const share = dice.between(0, 1);
    const anyStage = dice.pick(MOMENTS);
    const delay = dice.between(0, 2000);
    if (share < 0.1 && !during) return;
    const stage = during ?? (share < 0.35 && anyStage);
    const last = orders.at(-1)?.request_id;
    const isAnswered = () => this.watch.eventsOf(id).some((each) => 'request_id' in each && each.request_id === last);
    await this.until(() => !last || isAnswered() || !isOpen(this.watch.statusOf(id)));
    await this.until(() => {
      const stages = this.watch.stagesUnderWay(id);
      return stages.some((each) => each === stage) || (this.watch.statusOf(id) !== 'pending' && stages.length === 0);
    });
    if (!this.stop.aborted) await sleep(delay);
  }

  private async until(isSo: () => boolean) {
    while (!this.stop.aborted && !isSo()) await sleep(100);
  }
}

/** Tries until there is an answer. Each try is an order of its own, since one without an answer may have arrived. */
export async function send(
  site: Site,
  entry: Entry,
  operation: Operation,
  { child = 'profile', stop }: { child?: string; stop?: AbortSignal } = {},
) {
  const id = entry.id!;
  const artifact = (await site.records.submissions.get(id))?.inspected?.artifact ?? 'none';
  const workflow = (name: string) => site.temporal.workflow.getHandle(name);
  const terminate = (name: string) => site.bounded(() => workflow(name).terminate());
  while (!stop?.aborted) {
    const order: Order = { operation, note: `order ${entry.orders.length + 1}`, acknowledged: false };
    entry.orders.push(order);
    try {
      if (operation === 'Cancel') await site.bounded(() => workflow(id).cancel());
      else if (operation === 'Terminate') await terminate(id);
      else if (operation === 'Terminate a child') await terminate(`${id}-${child}`);
      else if (operation === 'Terminate a conversion') await terminate(conversionName(artifact));
      else if (operation === 'Terminate capacity') await terminate(CAPACITY_WORKFLOW);
      else {
        const receipt = await site.api.signal(id, operation, { reason: order.note });
        if (receipt.outcome === 'requested') order.request_id = receipt.request_id;
      }
      order.acknowledged = true;
      return;
    } catch (error) {
      if (error instanceof WorkflowNotFoundError || (error instanceof ApiError && error.status === 409)) return;
      await unlessRefused(error);
    }
  }
}

/** Waits a moment after an outage. A refusal of what these users ask is a fault of Slipway's, and ends the run. */
async function unlessRefused(error: unknown) {
  if (error instanceof ApiError && error.status < 500) throw error;
  return sleep(error instanceof UnreachableError ? 200 : 1000, undefined);
}
