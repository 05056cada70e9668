import type { JobLine } from '../../domain/job.js';

const MIN_INTERVAL_MS = 250;
const MAX_LINES = 100;

/** Reports `done` at once, and returns a function that adds to it. Lines are few, since each is kept as an event. */
export function trackProgress(done: number, total: number, onLine: (line: JobLine) => void): (bytes: number) => void {
  let reported = { done, at: performance.now() };
  onLine({ type: 'progress', done, total, unit: 'bytes' });
  return (bytes) => {
    done += bytes;
    const due = performance.now() - reported.at >= MIN_INTERVAL_MS && done - reported.done >= total / MAX_LINES;
    if (!due && done < total) return;
    reported = { done, at: performance.now() };
    onLine({ type: 'progress', done, total, unit: 'bytes' });
  };
}

export function formatBytes(bytes: number): string {
  if (bytes >= 1e9) return `${(bytes / 1e9).toFixed(1)} GB`;
  return bytes >= 1e6 ? `${(bytes / 1e6).toFixed(1)} MB` : `${Math.ceil(bytes / 1e3)} kB`;
}
