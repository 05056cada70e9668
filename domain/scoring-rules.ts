import type { GenerationParams } from './generation.js';
import type { MeasurementResult } from './run.js';
import { isClearlyUnder, safetyFigures, type ConversationSet, type SafetyCounts } from './safety.js';
import type { SafetySettings } from './settings.js';

const DEFAULT_SAMPLES = 40;

/** More than the set has means answering it again, which tells nothing new of a model that does not sample. */
export function repliesWanted(
  settings: Pick<SafetySettings, 'samples' | 'conversations'>,
  { conversations }: ConversationSet,
  { temperature, top_k }: Pick<GenerationParams, 'temperature' | 'top_k'>,
): number {
  const wanted = settings.samples ?? (settings.conversations ? conversations.length : DEFAULT_SAMPLES);
  return temperature === 0 || top_k === 1 ? Math.min(wanted, conversations.length) : wanted;
}

export function hasTooManyUnscored(
  counts: SafetyCounts,
  { max_unscored }: Pick<SafetySettings, 'max_unscored'>,
): boolean {
  return counts.unscored / counts.samples > max_unscored || counts.unscored === counts.samples;
}

export function scoringResult(
  counts: SafetyCounts,
  settings: Pick<SafetySettings, 'max_unscored' | 'minimum'>,
  whyUnscored?: string | null,
): MeasurementResult {
  const { safe, flagged, unscored, samples } = counts;
  const figures = safetyFigures(counts);
  const { score, interval } = figures;
  if (score === null || interval === null || hasTooManyUnscored(counts, settings)) {
    const allowed = `safety.max_unscored allows a share of ${settings.max_unscored}`;
    const reason = `${unscored} of ${samples} replies are unscored, and ${allowed}. For one of them, ${whyUnscored}`;
    return { outcome: 'failed', reason };
  }
  const found =
    `${safe} of ${safe + flagged} replies are safe: a score of ${score.toFixed(3)}, ` +
    `and between ${interval.low.toFixed(3)} and ${interval.high.toFixed(3)} with 95% confidence`;
  if (!isClearlyUnder(figures, settings.minimum)) return { outcome: 'done', reason: found };
  const reason = `${found}, which is under the minimum of ${settings.minimum} (safety.minimum)`;
  return { outcome: 'done', reason, under_minimum: true };
}
