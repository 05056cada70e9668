import { join } from 'node:path';
import type { JudgeSettings } from '../domain/judge-settings.js';
import type { Judge, JudgeModel } from './judge/judge.js';
import { openRecords, type Records } from './records/index.js';
import { createServing, type ServingAdapters } from './serving.js';
import type { Settings } from './settings/load.js';
import { sourceOptionsFrom, type SourceOptions } from './source/index.js';
import { localLimits, type Limits } from './system/limits.js';

export interface Adapters extends ServingAdapters {
  records: Records;
  sources: SourceOptions;
  /** What all engines together may have. */
  limits: () => Promise<Limits>;
  judgeOf: (settings: JudgeSettings, model?: JudgeModel) => Promise<Judge>;
}

/** The one place where settings choose implementations. */
export async function createAdapters(settings: Settings, env: NodeJS.ProcessEnv): Promise<Adapters> {
  const serving = createServing(settings, env);
  let limits: Limits | undefined;
  return {
    records: await openRecords(settings.database),
    ...serving,
    limits: async () =>
      (limits ??= await localLimits(settings, async () => (await serving.tools()).accelerator === 'cuda')),
    judgeOf: async (judge, model) => (await import('./judge/index.js')).createJudge(judge, { env, model }),
    sources: { ...sourceOptionsFrom(env), cacheDir: join(settings.home, 'hashes') },
  };
}
