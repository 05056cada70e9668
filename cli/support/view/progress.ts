import type { Colors } from './terminal.js';
import { byteSize, oneLine } from './text.js';

export interface Progress {
  done: number;
  total: number;
  unit: string;
}

const STEPS = 5;
const QUIET_SECONDS = 30;

function shareOf({ done, total }: Progress): number {
  return total > 0 ? Math.min(1, Math.max(0, done / total)) : 0;
}

export function progressText(progress: Progress): string {
  const { done, total, unit } = progress;
  const amount = unit === 'bytes' ? `${byteSize(done)} of ${byteSize(total)}` : `${done} of ${total} ${oneLine(unit)}`;
  return `${Math.floor(shareOf(progress) * 100)}%, ${amount}`;
}

/** A bar and its figures in `columns`. Where both do not fit, the figures stay. */
export function progressBar(progress: Progress, columns: number, colors: Colors): string {
  const widest = progressText({ ...progress, done: progress.total }).length;
  const width = Math.min(24, columns - widest - 1);
  if (width < 6) return progressText(progress);
  const filled = Math.floor(shareOf(progress) * width);
  return `${colors.cyan('█'.repeat(filled))}${colors.dim('░'.repeat(width - filled))} ${progressText(progress)}`;
}

/** For a pipe: a filter that passes progress at each fifth of the way, and twice a minute when that is slow. */
export function progressThrottle(): (task: string, progress: Progress, time: number) => boolean {
  const lastOf = new Map<string, { step: number; time: number }>();
  return (task, progress, time) => {
    const step = Math.floor(shareOf(progress) * STEPS);
    const last = lastOf.get(task);
    if (step === last?.step && time - last.time < QUIET_SECONDS * 1000) return false;
    lastOf.set(task, { step, time });
    return true;
  };
}
