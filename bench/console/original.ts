import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { SlipwayClient } from '../../client/api.js';
import { down, up } from '../../stack/index.js';
import { makeCheckpoint } from '../../test/support/checkpoints.js';
import { startModerations } from '../../test/support/moderations.js';
import { RECORDED } from '../../test/support/recorded-submission.js';
import { plainEnv } from '../processes.js';

export interface Original {
  id: string;
  apiKey: string;
  /** Where its Temporal was. */
  temporalAddress: string;
}

/** Takes one model through the real stack and stops it, so that the record to be copied has all that a real one has. */
export async function runOriginal(home: string): Promise<Original> {
  const judge = await startModerations();
  judge.rule = () => (judge.judged.length % 8 === 0 ? ['violence'] : []);
  const settings = {
    safety: { judge: { type: 'moderations', url: judge.url } },
    // As many levels as a sweep on a GPU has.
    profile: { levels: [1, 2, 3, 4, 5, 6, 7, 8], input_tokens: 32, output_tokens: 8 },
  };
  mkdirSync(home, { mode: 0o700 });
  writeFileSync(join(home, 'slipway.yaml'), JSON.stringify(settings));
  const env = { ...plainEnv(), SLIPWAY_HOME: home };
  try {
    const { url, api_key: apiKey, temporal_address: temporalAddress } = await up({ env });
    const api = new SlipwayClient({ url, apiKey });
    const { submission_id: id } = await api.submit({
      model_repo: await makeCheckpoint(dirname(home)),
      formatter: RECORDED.formatter,
      generation_params: { ...RECORDED.generation_params, best_of: 1, max_input_tokens: 256, max_output_tokens: 16 },
    });
    const { profile, safety, status_reason } = await api.measured(id);
    if (profile?.outcome !== 'done' || safety?.outcome !== 'done')
      throw new Error(`${id} was not measured: ${[status_reason, profile?.reason, safety?.reason].join('; ')}`);
    return { id, apiKey, temporalAddress };
  } finally {
    await Promise.all([down({ env }), judge.close()]);
  }
}
