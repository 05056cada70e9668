import type { StageRecord, SubmissionRecord } from '../../../domain/submission/record.js';
import { PIPELINE_STAGES, type Stage, type StageOutcome } from '../../../domain/submission/status.js';
import type { Colors } from '../../support/view/terminal.js';
import { duration } from '../../support/view/text.js';

const OUTCOME_MARKS: Record<StageOutcome, [string, 'green' | 'red' | 'yellow' | 'dim']> = {
  done: ['✓', 'green'],
  cached: ['✓', 'green'],
  skipped: ['-', 'dim'],
  failed: ['✗', 'red'],
  cancelled: ['✗', 'yellow'],
};

export function stageTitle(stage: Stage): string {
  return stage.replace('_', ' ');
}

export function outcomeMark(outcome: StageOutcome, colors: Colors): string {
  const [mark, color] = OUTCOME_MARKS[outcome];
  return colors[color](mark);
}

/** The newest deployment's stages on the way to `deployed`. */
export function currentStages({ stages, deployment }: SubmissionRecord): StageRecord[] {
  return stages.filter(
    (stage) => stage.deployment === deployment && PIPELINE_STAGES.some((name) => name === stage.name),
  );
}

export function stageTime({ seconds, started_at }: Pick<StageRecord, 'seconds' | 'started_at'>, now: number): string {
  return duration(seconds ?? Math.max(0, now - Date.parse(started_at)) / 1000);
}
