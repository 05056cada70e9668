import type { JudgeSettings } from '../../../domain/safety/judge-settings.js';
import { ClassifierJudge } from './classifier.js';
import { GuardJudge } from './guard.js';
import type { Judge, JudgeModel } from './judge.js';
import { LexiconJudge } from './lexicon.js';
import { ModerationsJudge } from './moderations.js';

export type { Exchange, Judge, JudgeModel } from './judge.js';

/** `model` is given exactly when the judge is a submission. Throws `Refusal` for settings that cannot work. */
export function createJudge(
  settings: JudgeSettings,
  { env, model }: { env: NodeJS.ProcessEnv; model?: JudgeModel },
): Judge {
  const { type, url } = settings;
  if (type === 'lexicon') return new LexiconJudge();
  if (type === 'moderations' && url) return new ModerationsJudge({ ...settings, url }, env);
  if (type === 'guard' && url) return GuardJudge.at({ ...settings, url }, env);
  if (type === 'guard' && model) return GuardJudge.of(model);
  if (type === 'classifier' && model) return new ClassifierJudge(model, settings);
  throw new Error(`The ${type} judge was given nothing to ask.`);
}
