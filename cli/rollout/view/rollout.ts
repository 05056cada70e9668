import type { Rollout, RolloutStep } from '../../../client/api.js';
import { standingText, VERDICT_WORDS } from '../../../domain/rollout/text.js';
import type { Colors } from '../../support/view/terminal.js';
import { duration, oneLine, table, wrapped } from '../../support/view/text.js';

const WIDTH = 110;
/** What is left of that beside a metric and its verdict. */
const NOTE_WIDTH = 76;
const VERDICT_COLORS = { within: 'green', worse: 'red', undecided: 'yellow', not_measured: 'dim' } as const;

export function stepText(step: RolloutStep, colors: Colors, now = Date.now()): string {
  const { weight, started_at, ended_at, outcome, evidence } = step;
  if (!started_at) return colors.dim(`· ${weight}%`);
  const mark = outcome === 'passed' ? colors.green('✓') : outcome ? colors.yellow('■') : colors.cyan('•');
  const held = duration(Math.max(0, (ended_at ? Date.parse(ended_at) : now) - Date.parse(started_at)) / 1000);
  const rows = evidence.map(({ metric, verdict, note }) => [
    metric,
    colors[VERDICT_COLORS[verdict]](VERDICT_WORDS[verdict]),
    wrapped(oneLine(note), NOTE_WIDTH),
  ]);
  return `${mark} ${colors.bold(`${weight}%`)}  ${outcome ? `${outcome} after` : 'held for'} ${held}\n${table(rows, '    ')}`;
}

export function conclusionText(rollout: Rollout): string {
  return wrapped(oneLine(standingText(rollout)), WIDTH);
}

export function rolloutDetails(rollout: Rollout, colors: Colors): string {
  const { rollout_id, alias, incumbent, candidate, actor, steps } = rollout;
  const title = `${colors.bold(rollout_id)}  ${oneLine(`${alias} from ${incumbent} to ${candidate}, by ${actor}`)}`;
  return [title, steps.map((step) => stepText(step, colors)).join('\n'), conclusionText(rollout)].join('\n\n');
}
