import { existsSync } from 'node:fs';
import { defaultSettingsFile } from '../adapters/settings/load.js';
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
