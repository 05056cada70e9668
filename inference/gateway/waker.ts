import { setTimeout as sleep } from 'node:timers/promises';
import type { Sleepers } from '../../adapters/records/sleep/sleepers.js';
import { rootMessageOf } from '../../domain/support/errors.js';
import { GatewayError, NoRoomToWake } from './errors.js';

export interface WakerOptions {
  sleepers: Sleepers;
  /** Sends nothing, and returns false, while the model's workflow is busy. */
  askToWake: (id: string) => Promise<boolean>;
  /** Is called before the first request is made, so that a model that has just been used is not chosen to give way. */
  beforeAsking: () => Promise<void>;
  mostWaiting: number;
}

const POLL_MS = 20;
const ASK_AGAIN_MS = { ifSent: 2000, ifBusy: 100 };

/** Has sleeping models woken. All who wait for one share one request for it. */
export class Waker {
  private readonly waits = new Map<string, Set<(error?: Error) => void>>();

  constructor(private readonly options: WakerOptions) {}

  /** Resolves once the model is awake, or no longer deployed. Rejects with `signal`'s reason if that comes first. */
  async until(id: string, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const { mostWaiting } = this.options;
    const known = this.waits.get(id);
    const waiters = known ?? new Set();
    if (waiters.size >= mostWaiting)
      throw new GatewayError(
        'queue_full',
        `${id} is waking, and ${mostWaiting} requests wait for it. Try again shortly.`,
      );
    return new Promise((resolve, reject) => {
      const leave = (): void => end(signal.reason as Error);
      const end = (error?: Error): void => {
        waiters.delete(end);
        signal.removeEventListener('abort', leave);
        if (error) reject(error);
        else resolve();
      };
      waiters.add(end);
      signal.addEventListener('abort', leave);
      if (known) return;
      this.waits.set(id, waiters);
      this.serve(id, waiters).catch(reject);
    });
  }

  private async serve(id: string, waiters: Set<(error?: Error) => void>): Promise<void> {
    let failure: Error | undefined;
    try {
      const look = await this.lookerFor(id);
      while (waiters.size > 0 && !(await look())) await sleep(POLL_MS);
    } catch (error) {
      const cannot = `${id} is asleep, and cannot be woken now: ${rootMessageOf(error)}`;
      failure = error instanceof GatewayError ? error : new GatewayError('model_unavailable', cannot);
    }
    this.waits.delete(id);
    for (const end of waiters) end(failure);
  }

  /** What it returns asks for the model if that is due, and says whether the wait is over. */
  private async lookerFor(id: string): Promise<() => Promise<boolean>> {
    const { sleepers, askToWake, beforeAsking } = this.options;
    await beforeAsking();
    const first = await sleepers.standingOf(id);
    let askAt = 0;
    return async () => {
      const now = await sleepers.standingOf(id);
      if (!now?.sleep || now.fenced) return true;
      if (now.health === 'unhealthy')
        throw new GatewayError('model_unavailable', `${id} cannot wake. ${now.health_reason}`);
      if (now.sleep === 'crowded_out' && now.sleep_changed_at !== first?.sleep_changed_at)
        throw new NoRoomToWake(`${id} is asleep. ${now.sleep_reason}`);
      if (now.sleep === 'waking' || performance.now() < askAt) return false;
      askAt = ASK_AGAIN_MS[(await askToWake(id)) ? 'ifSent' : 'ifBusy'] + performance.now();
      return false;
    };
  }
}
