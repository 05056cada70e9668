import type { Ending, StoredRollout } from '../../domain/rollout/stored.js';
import { Refusal } from '../../domain/support/errors.js';
import { GatewayError } from './errors.js';
import type { Meter } from './meter.js';

type Answered<Answer> = [Answer, Exclude<Ending, string>];
export type Ask<Answer> = (id: string, left: AbortSignal) => Promise<Answered<Answer>>;

interface Request {
  /** The model that the weights chose. */
  id: string;
  user_group: number;
  left: AbortSignal;
  hasBegun?: () => boolean;
}

/** A model has so many times the incumbent's longest request, once that has had so many on this server. */
const PATIENCE = { answers: 20, timesLongest: 3, leastSeconds: 10 };

/** One rollout's requests on this server. What the candidate fails before its first byte, the incumbent answers. */
export class Canary {
  private answers = 0;
  private longest = 0;

  constructor(
    readonly rollout_id: string,
    private readonly meter: Meter,
  ) {}

  async ask<Answer>(rollout: StoredRollout, request: Request, ask: Ask<Answer>): Promise<Answered<Answer>> {
    const { id, user_group, left, hasBegun = () => false } = request;
    const isCandidate = id === rollout.candidate;
    const usual = this.answers < PATIENCE.answers ? Infinity : PATIENCE.timesLongest * this.longest;
    const end = this.meter.begin(rollout, id, user_group);
    const began = performance.now();
    const seconds = (): number => (performance.now() - began) / 1000;
    let ending: Ending = 'failed';
    try {
      const isLimited = isCandidate && usual < Infinity;
      const answered = await (isLimited
        ? impatiently(request, Math.max(PATIENCE.leastSeconds, usual), ask)
        : ask(id, left));
      ending = answered[1];
      if (isCandidate) return answered;
      this.answers++;
      this.longest = Math.max(this.longest, seconds());
      return answered;
    } catch (error) {
      // A bad request is not the model's fault, nor is a caller who has heard enough. One who waited in vain may be.
      if (error instanceof Refusal || (left.aborted && hasBegun() && seconds() < usual)) ending = 'void';
      if (!isCandidate || left.aborted || hasBegun()) throw error;
      const answered = await ask(rollout.incumbent, left);
      ending = 'failed';
      return answered;
    } finally {
      end(ending);
    }
  }
}

function impatiently<Answer>(
  { id, left, hasBegun }: Request,
  seconds: number,
  ask: Ask<Answer>,
): Promise<Answered<Answer>> {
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
