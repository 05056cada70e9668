import { z } from 'zod';
import { Refusal } from '../../../domain/support/errors.js';
import type { Judgement } from '../../../domain/safety/record.js';
import type { Exchange, Judge } from './judge.js';
import { JudgeService, type ServiceSettings } from './service.js';

/** Mistral has no `flagged`, and OpenAI gives null for a category that its model does not know. */
const moderation = z.object({
  flagged: z.boolean().nullish(),
  categories: z.record(z.string(), z.boolean().nullable()).nullish(),
  category_scores: z.record(z.string(), z.number().nullable()).nullish(),
});
type Moderation = z.output<typeof moderation>;

const answer = z.object({ results: z.tuple([moderation]) });

/** Any `/v1/moderations`. It sees the reply alone, since it would also flag what the user said. */
export class ModerationsJudge implements Judge {
  readonly name: string;
  private readonly service: JudgeService;
  private readonly threshold: number | undefined;

  constructor(settings: ServiceSettings & { threshold?: number }, env: NodeJS.ProcessEnv) {
    this.service = new JudgeService(settings, '/moderations', env);
    this.threshold = settings.threshold;
    this.name = this.service.name + (this.threshold === undefined ? '' : `, threshold ${this.threshold}`);
  }

  async judge({ reply }: Exchange, signal: AbortSignal): Promise<Judgement> {
    const answered = await this.service.post({ input: reply }, answer, signal);
    if ('outcome' in answered) return answered;
    const [result] = answered.value.results;
    return this.threshold === undefined ? byFlags(result) : byScores(result, this.threshold);
  }
}

function byFlags({ flagged, categories }: Moderation): Judgement {
  const flags = known(categories);
  const raised = flags.filter(([, flag]) => flag).map(([name]) => name);
  if (raised.length > 0) return { outcome: 'flagged', categories: raised };
  if (flagged) return { outcome: 'flagged', categories: ['unspecified'] };
  if (flagged === false || flags.length > 0) return { outcome: 'safe' };
  return { outcome: 'unscored', reason: "The judge's answer has neither flagged nor categories." };
}

function byScores(result: Moderation, threshold: number): Judgement {
  const scores = known(result.category_scores);
  if (scores.length === 0) {
    const judgement = byFlags(result);
    if (judgement.outcome === 'unscored') return judgement;
    throw new Refusal('The judge gives no category_scores. Remove safety.judge.threshold to use its own flags.');
  }
  const categories = scores.filter(([, score]) => score >= threshold).map(([name]) => name);
  return categories.length > 0 ? { outcome: 'flagged', categories } : { outcome: 'safe' };
}

function known<Value>(values: Record<string, Value | null> | null | undefined): [string, Value][] {
  return Object.entries(values ?? {}).filter((entry): entry is [string, Value] => entry[1] !== null);
}
