import { existsSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { processesWith } from '../support/processes.js';
import { Rig } from '../support/rig.js';

// All is real but vLLM. This needs no Python, and is here for want of room in `npm test`.

const rig = new Rig();
const talk = { chat_history: [{ sender: 'User', message: 'how is the sea' }] };
const program = () => join(rig.env.PATH!.split(delimiter)[0]!, 'vllm');

beforeAll(async () => {
  await rig.open({
    hardware: { gpu: { engine: 'vllm', env: { OLD_DRIVER: 1 } }, cpu: {} },
    profile: { samples: 4, max_concurrency: 2 },
  });
  const command = [process.execPath, join(import.meta.dirname, '../workload/vllm/stand-in.js')];
  const script = `#!/bin/sh\n[ "$OLD_DRIVER" = 1 ] && exec ${command.map((word) => JSON.stringify(word)).join(' ')} "$@"\n`;
  writeFileSync(program(), script, { mode: 0o755 });
});
afterAll(() => rig.close());
afterEach(async () => {
  await rig.tearDownAll();
  expect(await rig.leftovers()).toEqual([]);
});

it("deploys and profiles a chat model, and resubmits it with another engine's default", async () => {
  const id = await rig.deploy({ model_repo: await rig.newRepo({ architecture: 'qwen2', shards: 2 }) });
  const record = await rig.api.measured(id);
  expect(record).toMatchObject({ engine: 'vllm', quantization: 'none', tokenizer_check: { passed: true } });
  expect(record.latencies?.[0]).toMatchObject({ batch_size: 1 });
  expect((await rig.api.chat(id, talk)).model_output).toContain('how is the sea');
  expect(await rig.api.resubmit(id, { hardware: 'cpu' })).toMatchObject({ engine: 'llama.cpp', quantization: 'q8_0' });
});

it("takes a reward model's logits as the engine gives them", async () => {
  const id = await rig.deploy({ model_repo: await rig.newRepo({ architecture: 'bert' }) });
  expect(rig.stored().join()).not.toContain('head.json');
  const { predictions } = await rig.api.predict(id, ['the sea', talk]);
  expect(predictions.map(({ logits }) => logits)).toEqual(predictions.map(({ input_tokens }) => [-input_tokens]));
  await expect(rig.api.predict(id, { text: 'a', text_pair: 'b' })).rejects.toThrow(/text_pair.*llama\.cpp/);

  const { args } = processesWith(`--served-model-name ${id} `).find(({ args }) => args.includes('--uds'))!;
  const [, port, socket] = /--port (\d+).*--uds (.*)/.exec(args)!;
  const stranger = await fetch(`http://127.0.0.1:${port}/classify`, { method: 'POST', body: '{"input": [[1]]}' });
  expect([stranger.status, statSync(dirname(socket!)).mode & 0o77]).toEqual([401, 0]);
  await rig.tearDownAll();
  expect(existsSync(dirname(socket!))).toBe(false);
});

it('refuses what the engine cannot serve, before any weights move', async () => {
  const model_repo = await rig.newRepo();
  await expect(rig.api.submit({ model_repo, quantization: 'q8_0' })).rejects.toThrow(/runs vllm.*none, fp8, w4a16/);
  await expect(rig.api.submit({ model_repo, quantization: 'fp8', hardware: 'cpu' })).rejects.toThrow(/bf16, f16, q8_0/);
  await expect(rig.api.dryRun({ model_repo, generation_params: { temperature: 3 } })).rejects.toThrow(/at most 2/);
  rmSync(program());
  await expect(rig.api.dryRun({ model_repo })).rejects.toThrow(/no vllm on the worker's PATH/);
});
