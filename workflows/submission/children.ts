import { CancellationScope, executeChild, isCancellation } from '@temporalio/workflow';
import { rootMessageOf } from '../../domain/support/errors.js';
import type { ChildKind } from '../../domain/measurement/kinds.js';
import type { MeasurementRef, MeasurementResult } from '../../domain/submission/run.js';
import { measurementName } from '../../domain/support/temporal-names.js';
import type * as workflows from '../index.js';
import { end, failed, STOPPED } from '../measurement/lifecycle.js';

const SUMMARIES: Record<ChildKind, string> = {
  profile: 'Measure throughput and latency at rising concurrency',
  safety: 'Score replies for family-friendliness',
  evaluation: "Answer and score its users' examples",
};

/** A submission's profile, scoring and evaluation, while they run. None can fail their parent. */
export class Children {
  private readonly running = new Map<ChildKind, { scope: CancellationScope; ended: Promise<void> }>();

  constructor(private readonly onResult: (result: MeasurementResult) => void) {}

  get count(): number {
    return this.running.size;
  }

  async start(at: MeasurementRef): Promise<void> {
    // The one before has recorded its end, but its workflow may not have closed yet.
    await this.running.get(at.kind)?.ended;
    const scope = new CancellationScope();
    const ended = this.run(at, scope).finally(() => this.running.delete(at.kind));
    this.running.set(at.kind, { scope, ended });
  }

  /** Returns once their services are gone. */
  async stop(): Promise<void> {
    const children = [...this.running.values()];
    for (const { scope } of children) scope.cancel();
    await Promise.all(children.map(({ ended }) => ended));
  }

  private async run(at: MeasurementRef, scope: CancellationScope): Promise<void> {
    try {
      const result = await scope.run(() =>
        executeChild<(at: MeasurementRef) => ReturnType<(typeof workflows)[ChildKind]>>(at.kind, {
          args: [at],
          workflowId: measurementName(at),
          staticSummary: SUMMARIES[at.kind],
          parentClosePolicy: 'REQUEST_CANCEL',
        }),
      );
      this.onResult(result);
    } catch (error) {
      // One that was terminated, or never started, has not cleaned up after itself.
      const reason = `Its workflow ended early in Temporal: ${rootMessageOf(error)}`;
      await end(at, isCancellation(error) ? STOPPED : failed({ reason }));
    }
  }
}
