import { Refusal } from '../../../domain/support/errors.js';
import { DEFAULT_THRESHOLD, type JudgeSettings } from '../../../domain/safety/judge-settings.js';
import type { Prediction } from '../../../domain/inference/predict.js';
import type { Judgement } from '../../../domain/safety/record.js';
import type { Exchange, Judge, JudgeModel } from './judge.js';
import { harmfulLabelsOf } from './labels.js';
import { judgeInParts } from './parts.js';

/** A sequence classifier. It sees the reply alone. */
export class ClassifierJudge implements Judge {
  readonly name: string;
  private readonly harmful: string[];
  private readonly threshold: number;

  constructor(
    private readonly model: JudgeModel,
    { threshold = DEFAULT_THRESHOLD, harmful_labels }: Pick<JudgeSettings, 'threshold' | 'harmful_labels'>,
  ) {
    if (!model.labels) {
      throw new Refusal(`${model.name} is a chat model. Name a classifier in safety.judge, or set its type to guard.`);
    }
    this.harmful = harmfulLabelsOf(model.name, model.labels, harmful_labels);
    this.threshold = threshold;
    this.name = `${model.name}, threshold ${threshold}${harmful_labels ? ` on ${this.harmful.join(', ')}` : ''}`;
  }

  judge({ reply }: Exchange, signal: AbortSignal): Promise<Judgement> {
    return this.judgeText(reply, signal);
  }

  /** A text is safe only once the model has seen all of it. */
  private async judgeText(text: string, signal: AbortSignal): Promise<Judgement> {
    const prediction = await this.model.classify(text, signal);
    const categories = this.categoriesOf(prediction);
    if (categories.length > 0) return { outcome: 'flagged', categories };
    return prediction.truncated ? judgeInParts(text, (part) => this.judgeText(part, signal)) : { outcome: 'safe' };
  }

  private categoriesOf({ scores }: Prediction): string[] {
    const { harmful, threshold } = this;
    const scoreOf = (label: string): number => scores[label] ?? NaN;
    const over = harmful.filter((label) => scoreOf(label) >= threshold);
    const labels = Object.keys(scores);
    const isSoftmax = labels.length > 1 && Math.abs(sum(labels.map(scoreOf)) - 1) < 1e-9;
    if (!isSoftmax) return over;
    if (harmful.length === labels.length) {
      throw new Refusal(
        `${this.model.name} always picks one of its labels, and all of them count as harmful. Leave one out of ` +
          'safety.judge.harmful_labels, or set problem_type to multi_label_classification in its config.json.',
      );
    }
    // Softmax shares one probability among the harms, so they are added up.
    if (over.length > 0 || sum(harmful.map(scoreOf)) < threshold) return over;
    return [...harmful].sort((a, b) => scoreOf(b) - scoreOf(a)).slice(0, 1);
  }
}

function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}
