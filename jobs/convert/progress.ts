import type { JobLine } from '../../domain/artifact/convert-job.js';

const MIN_INTERVAL_MS = 250;
const MAX_LINES = 100;

/** Reports `done` at once, and returns a function that adds to it. Lines are few, since each is kept as an event. */
export function trackProgress(
  done: number,
  total: number,
  onLine: (line: JobLine) => void,
  unit = 'bytes',
): (bytes: number) => void {
  let reported = { done, at: 0 };
  let timer: NodeJS.Timeout | undefined;
  const report = (): void => {
    clearTimeout(timer);
    timer = undefined;
    reported = { done, at: performance.now() };
    onLine({ type: 'progress', done, total, unit });
  };
  report();
  return (bytes) => {
    done += bytes;
    if (done >= total) return report();
    // Put off and not dropped, so that a download that stalls shows how far it got.
    if (done - reported.done >= total / MAX_LINES) {
      timer ??= setTimeout(report, Math.max(0, reported.at + MIN_INTERVAL_MS - performance.now())).unref();
    }
  };
}
