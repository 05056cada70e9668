import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { transformSync } from 'esbuild';
import { afterAll, expect, it } from 'vitest';
import { freePort } from '../../adapters/system/ports.js';
import { SlipwayClient } from '../../client/api.js';
import { eventually, IMAGE, ROOT } from './support/cluster.js';
import { Installation, MAIN } from './support/installation.js';

const site = new Installation();
const processes: ChildProcess[] = [];
const hello = { chat_history: [{ sender: 'User', message: 'Hello' }] };

// Minified, since a word of a command has a limit.
const standIn = transformSync(readFileSync(join(ROOT, 'test/workload/vllm/stand-in.js'), 'utf8'), {
  minify: true,
}).code;
const command = ['node', '--input-type=module', '--eval', standIn, '--', 'vllm'];
const hardware = { small: { cpu: 0.05 }, vllm: { engine: 'vllm', cpu: 0.05, memory: '3GiB', image: IMAGE, command } };

afterAll(async () => {
  await Promise.all(processes.map((child) => (child.kill('SIGKILL') ? once(child, 'exit') : Promise.resolve())));
  await site.close();
});

it("reaches a model through the API server's proxy from outside the cluster, and removes a stranger only once resumed", async () => {
  const profile = { levels: [1], samples: 4, input_tokens: 16, output_tokens: 2, isolated: false };
  const safety = { judge: 'lexicon', samples: 2, max_unscored: 1 };
  const none = { replicas: 0 };
  await site.open(
    {
      kubernetes: { reach: 'proxy' },
      profile,
      safety,
      hardware,
      default_hardware: 'small',
      reconciler: { interval: '1s' },
    },
    { worker: none, server: none },
  );
  const port = String(await freePort('127.0.0.1'));
  for (const [role, ...args] of [['worker'], ['server', '--host', '127.0.0.1', '--port', port]] as const) {
    processes.push(
      spawn(process.execPath, [MAIN, role, ...args], {
        env: await site.outsideEnv(role),
        stdio: ['ignore', 'inherit', 'inherit'],
      }),
    );
  }
  site.api = new SlipwayClient({ url: `http://127.0.0.1:${port}`, apiKey: site.adminKey });
  await eventually('the server answers', () => site.api.list().catch(() => false));

  await site.plantStranger('kubernetes');

  const id = await site.deploy({ generation_params: { max_output_tokens: 4 } });
  expect(await site.api.measured(id)).toMatchObject({
    profile: { outcome: 'done', isolated: false, hardware: { processor: 'the class small' } },
    latencies: [{ failures: 0 }],
    safety: { outcome: 'done' },
  });
  expect((await site.api.chat(id, hello)).model_name).toBe(id);
  expect(await site.statusOf('/completion')).toBe(401);
  const proxied = site.apiRequests().filter(({ resource, status }) => resource === 'services/proxy' && status === 200);
  expect(new Set(proxied.map(({ account }) => account))).toEqual(new Set(['slipway-worker', 'slipway-server']));

  // As 0.1.0 deployed it.
  await site.kubectl(['set', 'env', 'deployments', '--selector', 'slipway/role=model', 'LLAMA_API_KEY-']);
  await eventually('it takes no key', async () => (await site.statusOf('/tokenize')) === 200);
  await eventually('it is answered for', () => site.api.chat(id, hello).catch(() => false));

  await site.api.signalAndWait(id, 'teardown');
  await site.expectStrangerSparedUntilResumed();
  expect(await site.leftovers()).toEqual([]);
});

it("asks for the key on all of vLLM's routes, shows it nowhere, and puts its Secret back", async () => {
  const id = await site.deploy({ hardware: 'vllm', generation_params: { max_output_tokens: 4 } });
  expect(await site.api.measured(id)).toMatchObject({ profile: { outcome: 'done' }, latencies: [{ failures: 0 }] });
  const key = (await site.modelKey())!;
  expect([
    await site.statusOf('/tokenize', { key }),
    await site.statusOf('/tokenize'),
    await site.statusOf('/v1/completions', { key: 'wrong' }),
    await site.statusOf('/tokenize', { port: 8079 }),
  ]).toEqual([200, 401, 401, undefined]);

  const objects = await site.get('deployments,services,pods,jobs,leases');
  expect(JSON.stringify([await site.api.get(id), await site.events(id), objects, site.apiRequests()])).not.toContain(
    key,
  );

  await site.kubectl(['delete', 'secret/slipway-model-key']);
  expect(await eventually('it is back', () => site.modelKey())).toBe(key);
  expect((await site.api.chat(id, hello)).model_name).toBe(id);
  expect(site.apiRequests().filter(({ status }) => status === 403)).toEqual([]);
});
