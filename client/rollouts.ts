import type { Rollout, RolloutInput, SteerRequest } from '../domain/rollout/api.js';
import { isRollingOut, type RolloutSignal } from '../domain/rollout/status.js';
import { queryOf } from './connection.js';
import { EvaluationsClient } from './evaluations.js';

const POLL_MS = 500;

/** Where a call takes a rollout's id, an alias stands for its newest. */
export class RolloutsClient extends EvaluationsClient {
  /** If that model is being rolled out to that alias already, it gives that rollout. */
  startRollout(request: RolloutInput): Promise<Rollout> {
    return this.reconnecting(() => this.call('POST', '/api/rollouts', { body: request }));
  }

  rollout(id: string, signal?: AbortSignal): Promise<Rollout> {
    return this.call('GET', pathOf(id), { signal });
  }

  /** Waits until it is promoted or rolled back. `onLook` gets it as it stands meanwhile. */
  async rolledOut(
    id: string,
    { signal, onLook }: { signal?: AbortSignal; onLook?: (rollout: Rollout) => void } = {},
  ): Promise<Rollout> {
    for (;;) {
      const rollout = await this.reconnecting(() => this.rollout(id, signal));
      if (!isRollingOut(rollout)) return rollout;
      onLook?.(rollout);
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
  }

  /** Those that are open, and then the newest first. */
  async listRollouts(alias?: string): Promise<Rollout[]> {
    return (await this.call<{ rollouts: Rollout[] }>('GET', `/api/rollouts?${queryOf({ alias })}`)).rollouts;
  }

  steerRollout(id: string, signal: RolloutSignal, options: SteerRequest = {}): Promise<Rollout> {
    return this.call('POST', `${pathOf(id)}/${signal}`, { body: options });
  }
}

function pathOf(id: string): string {
  return `/api/rollouts/${encodeURIComponent(id)}`;
}
