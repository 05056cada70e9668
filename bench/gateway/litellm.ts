import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort } from '../../adapters/system/ports.js';
import { poll } from '../stack.js';
import type { Target } from './client.js';
import { ensureLiteLlm } from './install-litellm.js';

const ENV = {
  // As its advice for production has it. Otherwise it logs each request.
  LITELLM_MODE: 'PRODUCTION',
  LITELLM_LOG: 'ERROR',
  // It reports to nobody, and fetches none of its lists.
  LITELLM_TELEMETRY_DISABLED: 'True',
  LITELLM_LOCAL_MODEL_COST_MAP: 'True',
  LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS: 'True',
  LITELLM_LOCAL_AUTOROUTER_PRESETS: 'True',
  LITELLM_LOCAL_BLOG_POSTS: 'True',
  LITELLM_LOCAL_POLICY_TEMPLATES: 'True',
  HF_HUB_OFFLINE: '1',
};

/** Runs `use` beside LiteLLM's proxy to `engine`: one worker, a master key, and no database, cache or callback. */
export async function withLiteLlm<Result>(
  scratch: string,
  engine: Target,
  use: (proxy: Target) => Promise<Result>,
): Promise<Result> {
  const program = await ensureLiteLlm();
  const port = await freePort('127.0.0.1');
  const proxy = { url: `http://127.0.0.1:${port}`, api_key: `sk-${randomBytes(24).toString('hex')}`, model: 'bench' };
  const litellm_params = { model: `openai/${engine.model}`, api_base: `${engine.url}/v1`, api_key: engine.api_key };
  const settings = {
    model_list: [{ model_name: proxy.model, litellm_params }],
    general_settings: { master_key: proxy.api_key },
  };
  const config = join(scratch, 'litellm.yaml');
  writeFileSync(config, JSON.stringify(settings), { mode: 0o600 });

  const args = ['--config', config, '--host', '127.0.0.1', '--port', String(port), '--num_workers', '1'];
  const env = { PATH: process.env.PATH, HOME: scratch, TMPDIR: scratch, ...ENV };
  const child = spawn(program, args, { cwd: scratch, env, stdio: ['ignore', 'ignore', 'pipe'] });
  const exited = once(child, 'exit');
  let said = '';
  child.stderr.on('data', (text) => (said = (said + text).slice(-2000)));
  try {
    await poll(() => {
      if (child.exitCode !== null) throw new Error(`LiteLLM's proxy exited:\n${said}`);
      return fetch(`${proxy.url}/health/liveliness`).catch(() => undefined);
    });
    return await use(proxy);
  } finally {
    child.kill();
    await exited;
  }
}
