import { existsSync } from 'node:fs';
import { baseCacheOf } from '../adapters/settings/base-cache.js';
import { homeOf } from '../adapters/settings/home.js';
import { defaultSettingsFile, loadSettings } from '../adapters/settings/load.js';
import type { BaseCache } from '../domain/artifact/convert-job.js';
import { Refusal } from '../domain/support/errors.js';
import { readState } from './state.js';

/** The file that `--config` last named. Falling back on the defaults could put the stack on another database. */
export function rememberedConfig(home: string): string | undefined {
  const config = readState<{ config?: string }>(home, 'settings')?.config;
  if (config === undefined || existsSync(config)) return config;
  throw new Refusal(
    `This home uses the settings file ${config}, which is gone. ` +
      `Name another with --config: ${defaultSettingsFile(home)} is the default.`,
  );
}

/** The cache of bases that the home's jobs use, for a conversion with no stack to share. */
export function homeBaseCache(config: string | undefined, env: NodeJS.ProcessEnv): BaseCache | undefined {
  return baseCacheOf(loadSettings(config ?? rememberedConfig(homeOf(env)), env), true);
}
