import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { JudgeModel } from '../../adapters/judge/index.js';
import { SlipwayClient } from '../../client/api.js';
import type { Prediction } from '../../domain/predict.js';
import { down, up } from '../../stack/index.js';
import { plainEnv } from '../processes.js';

/** One thread, since several wait for each other as soon as anything else runs. */
const SETTINGS = { profile: { enabled: false }, safety: { enabled: false }, engine: { threads: 1 } };
const REACHES_THE_HUB = /^(HF_|NODE_EXTRA_CA_CERTS$|(https?|no)_proxy$)/i;

/** Takes a classifier from the real Hub through a stack of its own, which lasts as long as `use` does. */
export async function* withClassifier<Item>(
  repo: string,
  use: (model: JudgeModel) => AsyncGenerator<Item>,
): AsyncGenerator<Item> {
  const home = mkdtempSync(join(tmpdir(), 'slipway-bench-'));
  writeFileSync(join(home, 'slipway.yaml'), JSON.stringify(SETTINGS));
  const hub = Object.fromEntries(Object.entries(process.env).filter(([name]) => REACHES_THE_HUB.test(name)));
  const env = { ...plainEnv(), ...hub, SLIPWAY_HOME: home };
  try {
    const { url, api_key } = await up({ env });
    const api = new SlipwayClient({ url, apiKey: api_key });
    const { submission_id } = await api.submit({ model_repo: repo });
    const { status, status_reason, quantization, output_labels } = await api.settled(submission_id);
    if (status !== 'deployed') throw new Error(`${repo} is ${status}: ${status_reason}`);
    // Every threshold reads the same scores.
    const known = new Map<string, Prediction>();
    yield* use({
      name: `${repo} in ${quantization}`,
      labels: output_labels,
      answer: () => Promise.reject(new Error(`${repo} is served as a classifier.`)),
      classify: async (text, signal) => {
        if (!known.has(text)) known.set(text, (await api.predict(submission_id, text, { signal })).predictions[0]!);
        return known.get(text)!;
      },
    });
  } finally {
    await down({ env });
    rmSync(home, { recursive: true, force: true });
  }
}
