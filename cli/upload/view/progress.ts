import { LiveLines } from '../../support/view/live.js';
import { progressBar, progressText, progressThrottle } from '../../support/view/progress.js';
import type { Terminal } from '../../support/view/terminal.js';
import { oneLine } from '../../support/view/text.js';

/** Less is over before a log needs to hear of it. */
const WORTH_LINES_BYTES = 256e6;

/** Shows a bar while `work` lasts, or a few lines in a pipe. */
export async function withProgress<Result>(
  terminal: Terminal,
  title: string,
  total: number,
  work: (advance: (bytes: number) => void) => Promise<Result>,
): Promise<Result> {
  const progress = { done: 0, total, unit: 'bytes' };
  const { colors } = terminal;
  const passes = progressThrottle();
  let isOver = false;
  const live = terminal.live
    ? new LiveLines(terminal.stream, ({ spinner, columns }) =>
        isOver ? [] : [`${colors.cyan(spinner)} ${oneLine(title)}`, `  ${progressBar(progress, columns - 2, colors)}`],
      )
    : undefined;
  try {
    return await work((bytes) => {
      progress.done += bytes;
      if (live || total < WORTH_LINES_BYTES || !passes(title, progress, Date.now())) return;
      terminal.note(`${title}: ${progressText(progress)}`);
    });
  } finally {
    isOver = true;
    live?.close();
  }
}
