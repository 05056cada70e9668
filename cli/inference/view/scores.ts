import type { PredictReply } from '../../../client/api.js';
import { oneLine, table } from '../../support/view/text.js';

export function scoreTable({ predictions }: PredictReply): string {
  const rows = predictions.flatMap(({ scores, logits }) => {
    // Every activation keeps the order, so the highest score belongs to the highest logit.
    const highest = logits.toSorted((a, b) => b - a);
    const ranked = Object.entries(scores).sort(([, a], [, b]) => b - a);
    return ranked.map(([label, score], rank) => [
      oneLine(label),
      score.toFixed(4),
      `logit ${highest[rank]?.toFixed(3)}`,
    ]);
  });
  return table(rows);
}
