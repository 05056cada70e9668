import type { MeasurementRef, MeasurementResult } from '../../domain/submission/run.js';
import { step } from '../support/display.js';
import { failed, measuring } from '../measurement/lifecycle.js';

/** Measures a deployed model at rising concurrency, on a service of its own if there is room for one. */
export function profile(at: MeasurementRef<'profile'>): Promise<MeasurementResult> {
  return measuring(at, async () => {
    await step('Remove a stale profiler service').removeStaleProfiler(at);
    const placed = await step('Wait for capacity').placeProfile(at);
    if (placed.isolated) {
      await step("Render the profiler's manifest").templateProfiler(at);
      const deployed = await step("Start the profiler's engine").deployProfiler(at);
      if (!deployed.ok) return failed(deployed);
    }
    for (let index = placed.levels; ; index++) {
      const measured = await step(`Measure level ${index + 1}`).profileLevel({ ...at, index });
      if (!measured.ok) return failed(measured);
      if (measured.summary !== undefined) return { outcome: 'done', reason: measured.summary };
    }
  });
}
