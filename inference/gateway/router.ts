import { mayAsk, type KeyHolder } from '../../domain/access/keys.js';
import type { StoredRollout } from '../../domain/rollout/stored.js';
import { Forbidden, Refusal } from '../../domain/support/errors.js';
import type { ServedModel } from '../served.js';
import { Affinity, targetFor, type Asker } from './affinity.js';
import { GatewayError } from './errors.js';
import type { Batch, Gateway } from './gateway.js';
import type { Ending } from './meter.js';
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

type Ask<Answer> = (id: string, left: AbortSignal) => Promise<Answer>;

/** A candidate has this long for its first byte, once the incumbent has given so many answers on this server. */
const PATIENCE = { answers: 20, timesLongest: 3, leastSeconds: 10 };

/** Takes a caller's request to a model: within the key's limits, by the alias's weights, and counted. */
export class Router {
  private readonly rates = new Rates();
  private readonly affinity = new Affinity();
  /** By alias, how its rollout's incumbent has answered. */
  private readonly paces = new Map<string, { rollout_id: string; answers: number; longest: number }>();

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
      const rollout = split?.rollout;
      const ask: Ask<Answer> = (id, left) =>
        this.gateway[preview ? 'preview' : 'ask'](
          id,
          left,
          (served, signal, route) => {
            result.model = route.id;
            const responseId = (prefix: string): string =>
              prefix + this.responseIds.make({ model: route.number, rollout: rollout?.number ?? 0 });
            return work(served, signal, { model: route.id, responseId, spend: (spent) => (result.spent = spent) });
          },
          batch,
        );
      if (!split) return await ask(name, asking.left);

      const { key, remember } = this.affinity.seatOf(asking);
      const id = targetFor(key, split.targets);
      const answer = await (rollout ? this.inRollout(rollout, id, asking, ask) : ask(id, asking.left));
      if (result.spent?.text !== undefined) remember?.(result.spent.text);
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

  /** Counts how the chosen model did. What the candidate fails before its first byte, the incumbent answers. */
  private async inRollout<Answer>(
    rollout: StoredRollout,
    id: string,
    asking: Asking,
    ask: Ask<Answer>,
  ): Promise<Answer> {
    const { left, hasBegun = () => false } = asking;
    const pace = this.paceOf(rollout);
    const isCandidate = id === rollout.candidate;
    const end = this.gateway.meter.begin(rollout, id);
    const began = performance.now();
    let ending: Ending = 'failed';
    try {
      const patience = Math.max(PATIENCE.leastSeconds, PATIENCE.timesLongest * pace.longest);
      const isLimited = isCandidate && pace.answers >= PATIENCE.answers;
      const answer = await (isLimited ? impatiently(id, patience, asking, ask) : ask(id, left));
      ending = (performance.now() - began) / 1000;
      if (!isCandidate) Object.assign(pace, { answers: pace.answers + 1, longest: Math.max(pace.longest, ending) });
      return answer;
    } catch (error) {
      // A bad request is not the model's fault, nor is a caller who has heard enough. One who heard nothing may be.
      if (error instanceof Refusal || (left.aborted && hasBegun())) ending = 'void';
      if (!isCandidate || left.aborted || hasBegun()) throw error;
      const answer = await ask(rollout.incumbent, left);
      ending = 'failed';
      return answer;
    } finally {
      end(ending);
    }
  }

  private paceOf({ alias, rollout_id }: StoredRollout): { answers: number; longest: number } {
    if (this.paces.get(alias)?.rollout_id !== rollout_id) this.paces.set(alias, { rollout_id, answers: 0, longest: 0 });
    return this.paces.get(alias)!;
  }
}

export function refuseUnlessAllowed(caller: KeyHolder, name: string): void {
  if (!mayAsk(caller, name)) throw new Forbidden(`This key may ask only ${caller.models!.slice(0, 10).join(', ')}.`);
}

async function impatiently<Answer>(
  id: string,
  seconds: number,
  { left, hasBegun }: Asking,
  ask: Ask<Answer>,
): Promise<Answer> {
  const stop = new AbortController();
  const leave = (): void => stop.abort();
  const giveUp = (): void => {
    if (!hasBegun?.()) stop.abort(new GatewayError('timeout', `${id} had sent nothing after ${seconds.toFixed(0)} s.`));
  };
  const timer = setTimeout(giveUp, seconds * 1000);
  if (left.aborted) leave();
  left.addEventListener('abort', leave);
  return ask(id, stop.signal).finally(() => {
    clearTimeout(timer);
    left.removeEventListener('abort', leave);
  });
}
