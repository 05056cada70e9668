import type { Observation } from '../../adapters/runtime/runtime.js';
import { Refusal } from '../../domain/support/errors.js';
import type { Stage } from '../../domain/submission/status.js';
import type { WorkloadRef } from '../../domain/workload/spec.js';
import { sharesMachine } from '../../domain/workload/runtimes.js';
import { digestOf } from '../support/log-lines.js';
import type { Services } from '../support/services.js';

interface Watched {
  ref: WorkloadRef;
  stage: Stage;
  /** Such as "The engine". */
  what: string;
  warn: (key: string, message: string) => Promise<unknown>;
}

/** Keeps what holds a workload up in its record, and in its log, for as long as one attempt waits for it. */
export class ObstacleWatch {
  /** Null until the first look, when an earlier attempt's may be in the record. */
  private shown: string | null | undefined = null;

  constructor(
    private readonly services: Services,
    private readonly watched: Watched,
  ) {}

  /** Refuses a workload for which waiting is hopeless. */
  async note(seen: Observation): Promise<void> {
    const { ref, what, warn } = this.watched;
    const obstacle = seen.state === 'waiting' ? seen.obstacle : undefined;
    if (obstacle?.hopeless) throw new Refusal(`${what} cannot start. It would wait in vain for ${obstacle.waits_for}`);
    if (!obstacle) return;
    if (!(await this.show(obstacle.waits_for))) return;
    await warn(`${ref.lease}:waits:${digestOf(obstacle.waits_for)}`, `${what} waits for ${obstacle.waits_for}`);
  }

  /** Undefined clears it. Returns whether that is news. A local process meets no obstacles. */
  async show(waits_for: string | undefined): Promise<boolean> {
    const { records, settings } = this.services;
    if (sharesMachine(settings) || waits_for === this.shown) return false;
    await records.obstacles.set(this.watched.ref, this.watched.stage, waits_for);
    this.shown = waits_for;
    return true;
  }

  /** For one that has run out of time. */
  get lastWord(): string | undefined {
    return this.shown ? `It was waiting for ${this.shown}` : undefined;
  }
}
