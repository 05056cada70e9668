import { mayAsk, type KeyHolder } from '../../domain/access/keys.js';
import { Forbidden } from '../../domain/support/errors.js';
import type { ServedModel } from '../served.js';
import { Affinity, groupOf, targetFor, type Asker } from './affinity.js';
import { Canary, type Ask } from './canary.js';
import { GatewayError } from './errors.js';
import type { Batch, Gateway } from './gateway.js';
import { Rates } from './rates.js';
import type { ResponseIds } from './response-ids.js';

export interface Asking extends Asker {
  /** A submission's id, or an alias. */
  name: string;
  caller: KeyHolder;
  left: AbortSignal;
  batch?: Batch;
  preview?: boolean;
  /** Whether any of the answer has been sent. */
  hasBegun?: () => boolean;
}

export interface Spent {
  input_tokens: number;
  output_tokens?: number;
  /** The first reply, by which a conversation is known again. */
  text?: string;
}

/** What a request's work is told of the model that it got, and says back. */
export interface Receipt {
  model: string;
  responseId: (prefix: string) => string;
  spend: (spent: Spent) => void;
}

/** It may be run again, on another model, if it fails before it has sent anything. */
export type Work<Answer> = (served: ServedModel, signal: AbortSignal, receipt: Receipt) => Promise<Answer>;

/** Takes a caller's request to a model: within the key's limits, by the alias's weights, and counted. */
export class Router {
  private readonly rates = new Rates();
  private readonly affinity = new Affinity();
  /** By alias, its newest rollout's. */
  private readonly canaries = new Map<string, Canary>();

  constructor(
    private readonly gateway: Gateway,
    readonly responseIds: ResponseIds,
  ) {}

  async ask<Answer>(asking: Asking, work: Work<Answer>): Promise<Answer> {
    const { name, caller, batch, preview } = asking;
    const { directory, meter } = this.gateway;
    const result: { model: string; failed: number; spent?: Spent } = { model: '', failed: 0 };
    try {
      refuseUnlessAllowed(caller, name);
      this.rates.take(caller);
      const split = directory.splits.get(name);
      const seat = split && this.affinity.seatOf(asking);
      const rollout = split?.rollout;
      const origin = { rollout: rollout?.number ?? 0, user_group: rollout ? groupOf(seat!.key) : 0 };
      const ask: Ask<Answer> = async (id, left) => {
        let began = 0;
        const answer = await this.gateway[preview ? 'preview' : 'ask'](
          id,
          left,
          (served, signal, route) => {
            // Now that its turn has come. The wait for that depends on a model's share of the traffic.
            began = performance.now();
            result.model = route.id;
            const responseId = (prefix: string): string =>
              prefix + this.responseIds.make({ model: route.number, ...origin });
            return work(served, signal, { model: route.id, responseId, spend: (spent) => (result.spent = spent) });
          },
          batch,
        );
        const { input_tokens = 0, output_tokens = 0 } = result.spent ?? {};
        return [answer, { seconds: (performance.now() - began) / 1000, input_tokens, output_tokens }];
      };

      const id = split ? targetFor(seat!.key, split.targets) : name;
      if (rollout && this.canaries.get(name)?.rollout_id !== rollout.rollout_id)
        this.canaries.set(name, new Canary(rollout.rollout_id, meter));
      const [answer] = await (rollout
        ? this.canaries.get(name)!.ask(rollout, { id, user_group: origin.user_group, ...asking }, ask)
        : ask(id, asking.left));
      if (result.spent?.text !== undefined) seat?.remember?.(result.spent.text);
      return answer;
    } catch (error) {
      result.failed = 1;
      if (error instanceof GatewayError) result.model = error.submissionId ?? '';
      throw error;
    } finally {
      const { key_id, developer_uid } = caller;
      const { model: submission_id, failed, spent: { input_tokens = 0, output_tokens = 0 } = {} } = result;
      const alias = directory.aliases.has(name) ? name : '';
      meter.count(
        { key_id: key_id ?? '', developer_uid, alias, submission_id },
        { requests: 1, failed, input_tokens, output_tokens },
      );
    }
  }
}

export function refuseUnlessAllowed(caller: KeyHolder, name: string): void {
  if (!mayAsk(caller, name)) throw new Forbidden(`This key may ask only ${caller.models!.slice(0, 10).join(', ')}.`);
}
