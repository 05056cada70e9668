import { CancellationScope, condition, defineSignal, setDefaultSignalHandler, setHandler } from '@temporalio/workflow';
import { MAX_REPLICAS, SIGNALS, type Signal, type SignalPayload } from '../../domain/submission/signals.js';

export interface Request extends SignalPayload {
  signal: Signal;
  actor: string;
}

const DESCRIPTIONS: Record<Signal, string> = {
  cancel: 'Stop the stage, profile or scoring under way, and clean up. Needs no input.',
  deactivate: 'Remove the service and keep the artifact. Needs no input.',
  redeploy: 'Deploy and check an inactive model again. Needs no input.',
  teardown: 'Remove the service and the artifact, for good. Needs no input.',
  profile: 'Profile a deployed model again. Needs no input.',
  score: 'Score a deployed model again. Needs no input.',
  evaluate: 'Work on the evaluations that have been asked of a deployed model. Needs no input.',
  scale: 'Change the replicas of a deployed model. Its input is the number, or {"replicas": N}.',
  sleep: "Stop a deployed model's engine until its next request, or the signal wake. Needs no input.",
};

/** What has been asked of a submission and not yet dealt with. Create it before the workflow's first `await`. */
export class Inbox {
  readonly requests: Request[] = [];
  /** Temporal's own Cancel, which goes before everything else. */
  cancellation: Error | undefined;
  repairWanted = false;
  wakeWanted = false;
  /** The record has another status, as after a restore. */
  resyncWanted = false;

  constructor() {
    // Signals that came before the first task are handed over handler by handler, which would lose their order.
    // A default handler gets them as they came.
    setDefaultSignalHandler((name, payload) => this.receive(name, payload));
    for (const signal of SIGNALS) {
      const description = DESCRIPTIONS[signal];
      setHandler(defineSignal<[unknown]>(signal), (payload) => this.receive(signal, payload), { description });
    }
    CancellationScope.current().cancelRequested.catch((error: Error) => {
      this.cancellation = error;
    });
  }

  get hasRequests(): boolean {
    return this.requests.length > 0 || this.cancellation !== undefined;
  }

  /** Whether Slipway itself has asked for something. */
  get hasChores(): boolean {
    return this.repairWanted || this.wakeWanted || this.resyncWanted;
  }

  /** Waits for a request, a cancellation, or `done`; with `milliseconds`, no longer than that. */
  async until(done: () => boolean, milliseconds?: number): Promise<void> {
    const ready = (): boolean => this.hasRequests || done();
    await (milliseconds === undefined ? condition(ready) : condition(ready, milliseconds));
  }

  private receive(name: string, payload: unknown): void {
    const signal = SIGNALS.find((each) => each === name);
    if (name === 'repair') this.repairWanted = true;
    if (name === 'wake') this.wakeWanted = true;
    if (name === 'resync') this.resyncWanted = true;
    if (!signal) return;
    // Anyone may type anything into Temporal's UI, and a handler that throws would wedge the run.
    const given = (typeof payload === 'string' ? { reason: payload } : (payload ?? {})) as Record<string, unknown>;
    const text = (value: unknown): string | undefined =>
      typeof value === 'string' && value ? value.slice(0, 500) : undefined;
    const actor = text(given.actor) ?? 'temporal';
    const reason = text(given.reason);
    const request_id = text(given.request_id);
    const count = typeof payload === 'number' ? payload : given.replicas;
    const replicas =
      typeof count === 'number' && Number.isInteger(count) && count >= 1 && count <= MAX_REPLICAS ? count : undefined;
    const phase = typeof given.phase === 'number' ? given.phase : undefined;
    const seen_phase = typeof given.seen_phase === 'number' ? given.seen_phase : undefined;
    const force_past = Array.isArray(given.force_past) ? given.force_past.map(String) : undefined;
    const switches = { force: given.force === true, asleep: given.asleep === true };
    this.requests.push({ signal, actor, reason, request_id, replicas, phase, seen_phase, force_past, ...switches });
  }
}
