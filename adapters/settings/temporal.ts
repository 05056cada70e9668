import {
  loadClientConnectConfig,
  type ClientConnectConfig,
  type LoadClientProfileOptions,
} from '@temporalio/envconfig';
import { messageOf, Refusal } from '../../domain/support/errors.js';

export interface TemporalSettings {
  connection: ClientConnectConfig['connectionOptions'] & { address: string };
  namespace: string;
  /** The address of Temporal's UI, if it is known. */
  ui: string | null;
}

/** From `TEMPORAL_*` and `temporal.toml`, as Temporal's own CLI reads them. The local stack ignores the file. */
export function temporalSettings(env: NodeJS.ProcessEnv): TemporalSettings {
  const overrideEnvVars = Object.fromEntries(
    Object.entries(env).filter((entry): entry is [string, string] => entry[1] !== undefined),
  );
  try {
    const config = load({ disableFile: env.SLIPWAY_LOCAL_STACK === '1', overrideEnvVars });
    return {
      connection: { ...config.connectionOptions, address: config.connectionOptions.address ?? '127.0.0.1:7233' },
      namespace: config.namespace ?? 'default',
      ui: env.SLIPWAY_TEMPORAL_UI?.replace(/\/+$/, '') || null,
    };
  } catch (error) {
    throw new Refusal(`Cannot read the Temporal connection settings: ${messageOf(error)}`, { cause: error });
  }
}

function load(options: LoadClientProfileOptions): ClientConnectConfig {
  try {
    return loadClientConnectConfig(options);
  } catch (error) {
    // The library trips over a file that has no profile, such as an empty one.
    if (!(error instanceof TypeError && error.message.includes('undefined'))) throw error;
    return loadClientConnectConfig({ ...options, configSource: { data: '[profile]' } });
  }
}
