import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { lastLaunch } from '../../adapters/runtime/local/launches.js';
import { SlipwayClient } from '../../client/api.js';
import { down, up, type StackInfo } from '../../stack/index.js';
import { makeCheckpoint } from '../../test/support/checkpoints.js';
import { plainEnv } from '../processes.js';
import { quoted, writeShim } from '../stand-in-engine.js';
import type { Target } from './client.js';
import { TRICKLED_TOKENS } from './reply.js';

const STAND_IN = fileURLToPath(new URL('./stand-in-main.js', import.meta.url));
const SETTINGS = {
  // The stand-in's tokens are not the checkpoint's.
  tokenizer_check: 'warn',
  profile: { enabled: false },
  safety: { enabled: false },
  engine: { slots: 512 },
};

export interface Deployment {
  gateway: Target;
  engine: Target;
  serverPid: number;
  stack: StackInfo;
}

/** Runs `use` beside the local stack, which has deployed one model and started the stand-in as its engine. */
export async function withSlipway<Result>(
  scratch: string,
  use: (deployment: Deployment) => Promise<Result>,
): Promise<Result> {
  const home = join(scratch, 'home');
  mkdirSync(home, { mode: 0o700 });
  writeFileSync(join(home, 'slipway.yaml'), JSON.stringify(SETTINGS));
  const shim = await writeShim(scratch, `exec ${quoted(process.execPath)} ${quoted(STAND_IN)} "$@"`);
  const env = { ...plainEnv(), PATH: shim + delimiter + process.env.PATH, SLIPWAY_HOME: home };
  try {
    const stack = await up({ env });
    const { url, api_key, pids } = stack;
    const model = await deploy(new SlipwayClient({ url, apiKey: api_key }), await makeCheckpoint(scratch));
    return await use({
      gateway: { url, api_key, model },
      engine: engineOf(home, model),
      serverPid: pids.server,
      stack,
    });
  } finally {
    await down({ env });
  }
}

export async function deploy(api: SlipwayClient, folder: string): Promise<string> {
  const generation_params = { max_output_tokens: TRICKLED_TOKENS };
  const { submission_id: id } = await api.submit({ model_repo: folder, formatter: 'chat_template', generation_params });
  for await (const { events } of api.follow(id))
    if (events.some((event) => event.type === 'status' && event.status === 'deployed')) return id;
  throw new Error(`${id} was not deployed: ${(await api.get(id)).status_reason}`);
}

function engineOf(home: string, model: string): Target {
  const workloads = join(home, 'workloads');
  const launch = readdirSync(workloads)
    .map((key) => lastLaunch(join(workloads, key)))
    .find((each) => each?.owner === model && each.port);
  if (!launch) throw new Error(`${model} has no engine`);
  return { url: `http://127.0.0.1:${launch.port}`, api_key: launch.api_key ?? '', model };
}
