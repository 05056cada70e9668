import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowNotFoundError } from '@temporalio/client';
import { ApiError, UnreachableError } from '../../client/api.js';
import { isOpen } from '../../domain/submission/status.js';
import { CAPACITY_WORKFLOW, conversionName } from '../../domain/support/temporal-names.js';
import { faultsInHistory, historyOf } from './history.js';
import type { Entry, Ledger, Operation, Order } from './ledger.js';
import type { Models } from './models.js';
import type { Site } from './site.js';
import type { Watch } from './watch.js';

export interface Scene {
  site: Site;
  watch: Watch;
  ledger: Ledger;
  models: Models;
  seed: string;
}

export const HELLO = { chat_history: [{ sender: 'You', message: 'Hello' }] };

/** After the last fault, whose outage is over well before so many. */
const MOST_LATE_TRIES = 300;

/** Somebody who uses the installation until told to stop, and asks again after each outage. */
export class User {
  protected readonly site: Site;
  protected readonly watch: Watch;
  protected readonly ledger: Ledger;

  constructor(
    protected readonly scene: Scene,
    protected readonly stop: AbortSignal,
  ) {
    this.site = scene.site;
    this.watch = scene.watch;
    this.ledger = scene.ledger;
  }

  /** Tries until there is an answer. Each try is an order of its own, since one without an answer may have arrived. */
  async send(entry: Entry, operation: Operation, child = 'profile') {
    const { site } = this;
    const id = entry.id!;
    const terminate = (name: string) => this.endWorkflow(name, 'Terminate');
    await this.insist(async () => {
      const artifact = (await site.records.submissions.get(id))?.inspected?.artifact ?? 'none';
      const order: Order = { operation, note: `order ${entry.orders.length + 1}`, acknowledged: false };
      entry.orders.push(order);
      if (operation === 'Cancel' || operation === 'Terminate') await this.endWorkflow(id, operation);
      else if (operation === 'Terminate a child') await terminate(`${id}-${child}`);
      else if (operation === 'Terminate a conversion') await terminate(conversionName(artifact));
      else if (operation === 'Terminate capacity') await terminate(CAPACITY_WORKFLOW);
      else {
        const replicas = operation === 'scale' ? 1 + (entry.orders.length % 2) : undefined;
        const receipt = await site.api.signal(id, operation, { reason: order.note, replicas });
        if (receipt.outcome === 'requested') order.request_id = receipt.request_id;
      }
      order.acknowledged = true;
    });
  }

  protected endWorkflow(id: string, how: 'Cancel' | 'Terminate') {
    const handle = this.site.temporal.workflow.getHandle(id);
    return this.site.bounded<unknown>(() => (how === 'Cancel' ? handle.cancel() : handle.terminate()));
  }

  /** Enters a submission in the ledger, and gives the request for it. */
  protected enter(key: string, model_repo: string, more: Partial<Entry> = {}) {
    const entry: Entry = { key, orders: [], ...more };
    this.ledger.entries.push(entry);
    const generation_params = { max_output_tokens: 4, max_input_tokens: 300 };
    const { evaluate_only } = entry;
    return { entry, request: { model_repo, evaluate_only, labels: { entry: key }, generation_params } };
  }

  protected async tearDown(entry: Entry) {
    if (entry.id) await this.send(entry, 'teardown');
    await this.untilEnded(entry);
  }

  /** Its history is judged at once, since it may be deleted. */
  protected async untilEnded(entry: Entry) {
    const id = entry.id!;
    await this.until(() => !isOpen(this.watch.statusOf(id)));
    const history = await this.insist(() => historyOf(this.site.records, this.ledger, id, entry));
    for (const fault of history ? faultsInHistory(history) : []) this.ledger.violations.add(`${id} ${fault}`);
  }

  /** Undefined if told to stop first, or if the thing has meanwhile become impossible. */
  protected async insist<Result>(call: () => Promise<Result>, { evenIfStopped = false } = {}) {
    for (let lateTries = 0; evenIfStopped || !this.stop.aborted; lateTries += Number(this.stop.aborted)) {
      try {
        return await call();
      } catch (error) {
        if (error instanceof WorkflowNotFoundError || (error instanceof ApiError && error.status === 409)) return;
        if (!this.isOutage(error)) return;
        if (lateTries > MOST_LATE_TRIES) throw error;
        await sleep(error instanceof UnreachableError ? 200 : 1000);
      }
    }
  }

  /** Any other refusal of what these users ask is a fault of Slipway's. */
  private isOutage(error: unknown) {
    if (!(error instanceof ApiError) || error.status > 500) return true;
    this.ledger.violations.add(`A request was answered ${error.status}: ${error.message}`);
    return error.status === 500;
  }

  /** One try, as an application's request has. */
  protected chat(model: string) {
    const signal = AbortSignal.any([this.stop, AbortSignal.timeout(30_000)]);
    return this.site.api.chat(model, HELLO, { signal }).catch((error: unknown) => {
      if (!(error instanceof ApiError && error.code === 'not_deployed')) this.isOutage(error);
    });
  }

  protected async until(isSo: () => unknown, pauseMs = 100) {
    while (!this.stop.aborted && !(await isSo())) await sleep(pauseMs);
  }
}
