import { copyFile, cp, mkdir, mkdtemp, readdir, readFile, stat, truncate, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { gguf } from '@huggingface/gguf';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { inspectSource } from '../../application/checkpoint/inspect.js';
import { DAMAGES, editHeader, makeBrokenCheckpoint, makeCheckpoint, patchJson } from '../support/checkpoints.js';
import { edited, wrapped } from '../support/trainers.js';
import { convertFolder, disk, hubForTest, OFFLINE, scratchFolder } from './harness.js';

const scratch = scratchFolder();
const inspect = (path: string, options = {}) => inspectSource(disk(path), 'q8_0', { ...OFFLINE, ...options });
const refusal = (says: RegExp) => ({ name: 'Refusal', message: expect.stringMatching(says) });

test('reports the facts of a checkpoint', async () => {
  const folder = await makeCheckpoint(scratch);
  const { vocab_size } = JSON.parse(await readFile(join(folder, 'config.json'), 'utf8'));
  const sizes = await Promise.all((await readdir(folder)).map(async (file) => (await stat(join(folder, file))).size));
  expect(await inspect(folder)).toMatchObject({
    artifact: expect.stringMatching(/^[0-9a-f]{32}$/),
    source_bytes: sizes.reduce((a, b) => a + b),
    model: {
      kind: 'chat',
      architecture: 'LlamaForCausalLM',
      num_parameters: 2 * vocab_size * 64 + 2 * (2 * 64 + 2 * 64 * 64 + 2 * 32 * 64 + 3 * 64 * 128) + 64,
      context_length: 2048,
      quantization: 'q8_0',
      chat_template: expect.stringContaining('<|im_start|>'),
      bos_token: '<|endoftext|>',
      eos_token: '<|im_end|>',
    },
  });
});

test('names an artifact by the content of the files that count', async () => {
  const folder = await makeCheckpoint(scratch);
  const { artifact } = await inspect(folder);
  await cp(folder, `${folder}-copy`, { recursive: true });
  for (const stray of ['training_args.bin', 'consolidated.safetensors']) await writeFile(join(folder, stray), 'x');
  expect((await inspect(folder)).artifact).toBe(artifact);
  expect((await inspect(`${folder}-copy`)).artifact).toBe(artifact);
  expect((await inspect(await makeCheckpoint(scratch, { seed: 1 }))).artifact).not.toBe(artifact);
});

test('remembers hashes of settled files, until a file changes', async () => {
  const folder = await makeCheckpoint(scratch);
  const cacheDir = `${folder}-hashes`;
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 60_000 });
  onTestFinished(() => void vi.useRealTimers());
  const before = await inspect(folder, { cacheDir });
  expect(await inspect(folder, { cacheDir })).toEqual(before);

  await copyFile(
    join(await makeCheckpoint(scratch, { seed: 1 }), 'model.safetensors'),
    join(folder, 'model.safetensors'),
  );
  const after = await inspect(folder, { cacheDir });
  expect(after.artifact).not.toBe(before.artifact);
  expect(after).toEqual(await inspect(folder));

  // Only a hash that is read from the cache could make this show.
  const entry = join(cacheDir, (await readdir(cacheDir))[0]!);
  await writeFile(entry, (await readFile(entry, 'utf8')).replace(/ .*/, ` ${'0'.repeat(64)}`));
  expect((await inspect(folder, { cacheDir })).artifact).not.toBe(after.artifact);
});

test('takes the single file over older shards that are still there, as transformers does', async () => {
  const old = await makeCheckpoint(scratch, { shards: 2, seed: 1 });
  const fresh = await makeCheckpoint(scratch, { seed: 2 });
  await copyFile(join(fresh, 'model.safetensors'), join(old, 'model.safetensors'));
  const [first, second] = await Promise.all([old, fresh].map((folder) => inspectSource(disk(folder), 'q8_0', OFFLINE)));
  expect(first!.artifact).toBe(second!.artifact);
});

test('takes the single file when an index of deleted shards is left beside it', async () => {
  const folder = await makeCheckpoint(scratch);
  const { model } = await inspect(folder);
  const index = 'model.safetensors.index.json';
  await copyFile(join(await makeCheckpoint(scratch, { shards: 2 }), index), join(folder, index));
  expect((await inspect(folder)).model).toEqual(model);
});

test('takes a tied matrix that was saved under the name of the output', async () => {
  const folder = await makeCheckpoint(scratch, { tied: true });
  const expected = await readFile(await convertFolder(folder));
  await editHeader(folder, (header) => {
    header['lm_head.weight'] = header['model.embed_tokens.weight'];
    delete header['model.embed_tokens.weight'];
  });
  expect((await readFile(await convertFolder(folder))).equals(expected)).toBe(true);
});

test('carries over every end token, and prefers chat_template.jinja', async () => {
  const folder = await makeCheckpoint(scratch);
  await writeFile(join(folder, 'generation_config.json'), '{"eos_token_id": [0, 2]}');
  await writeFile(join(folder, 'chat_template.jinja'), '{{ messages }}');
  await patchJson(folder, 'tokenizer_config.json', { eos_token: { content: '<|im_end|>' } });
  expect((await gguf(await convertFolder(folder), { allowLocalFile: true })).metadata).toMatchObject({
    'tokenizer.ggml.eos_token_id': 2,
    'tokenizer.ggml.eot_token_id': 0,
    'tokenizer.chat_template': '{{ messages }}',
  });
});

test.each([
  ['_orig_mod.', 'OptimizedModule', ''],
  ['module._orig_mod.', 'DistributedDataParallel', ''],
  ['_fsdp_wrapped_module.', 'FSDPLlamaForCausalLM', '_fsdp_wrapped_module._checkpoint_wrapped_module.'],
  ['base_model.model.', 'LlamaForCausalLM', '_orig_mod.'],
])('takes %s and the class %s for the model inside', async (...names) => {
  const folder = await makeCheckpoint(scratch);
  const expected = await readFile(await convertFolder(folder));
  await wrapped(...names)(folder);
  expect((await readFile(await convertFolder(folder))).equals(expected)).toBe(true);
});

test('blames the names, and not the config, for a prefix that it does not know', async () => {
  const folder = await edited(await makeCheckpoint(scratch), [wrapped('policy.')]);
  await expect(inspect(folder)).rejects.toMatchObject(refusal(/"policy\..*has a prefix/));
});

test('refuses a template that writes a token with no embedding', async () => {
  const folder = await makeCheckpoint(scratch);
  await patchJson(folder, 'tokenizer_config.json', { pad_token: '<pad>' });
  await inspect(folder);
  await patchJson(folder, 'tokenizer_config.json', { chat_template: '{{ pad_token }}' });
  await expect(inspect(folder)).rejects.toMatchObject(refusal(/"<pad>".*resize_token_embeddings/));
});

test("takes a processor's chat_template.json where there is no other template", async () => {
  const folder = await makeCheckpoint(scratch, { architecture: 'gpt2' });
  await writeFile(join(folder, 'chat_template.json'), '{"chat_template": "the one"}');
  expect((await inspect(folder)).model.chat_template).toBe('the one');
});

test('renames only the artifacts that were made wrong from the same files', async () => {
  const mended = await makeCheckpoint(scratch);
  await patchJson(mended, 'tokenizer_config.json', { pad_token: 'a' });
  // The names that release 0.1.0 gave.
  expect((await inspect(await makeCheckpoint(scratch))).artifact).toBe('fad4d1d45a943c5b843f68a11c56fa66');
  expect((await inspect(mended)).artifact).not.toBe('f9ecd9a79167b46b3003d8fa42fe7008');
});

test("takes a repo's folder in the Hub's cache for the snapshot that refs/main names", async () => {
  const repo = await mkdtemp(join(scratch, 'models--acme--tiny'));
  for (const [seed, name] of ['aaa', 'bbb'].entries()) {
    await cp(await makeCheckpoint(scratch, { seed }), join(repo, 'snapshots', name), { recursive: true });
  }
  await expect(inspect(repo)).rejects.toMatchObject(refusal(/2 snapshots.*Submit one/));
  await mkdir(join(repo, 'refs'));
  await writeFile(join(repo, 'refs', 'main'), 'bbb');
  const { artifact, source } = await inspect(repo);
  expect(source.ref).toEqual(disk(join(repo, 'snapshots', 'bbb')));
  expect(artifact).toBe((await inspect(await makeCheckpoint(scratch, { seed: 1 }))).artifact);
});

describe('refuses, by name and without reading weights,', () => {
  test.each(Object.keys(DAMAGES) as (keyof typeof DAMAGES)[])('%s', async (damage) => {
    const folder = await makeBrokenCheckpoint(scratch, damage);
    const hub = await hubForTest();
    hub.addRepo('acme/broken', folder);
    const fromHub = () => inspectSource({ type: 'hub', repo: 'acme/broken' }, 'q8_0', { endpoint: hub.url });
    const expectRefusal = async (inspecting: Promise<unknown>, label: string) => {
      await expect(inspecting).rejects.toMatchObject(refusal(DAMAGES[damage].says));
      await expect(inspecting).rejects.toThrow(label);
    };

    await expectRefusal(inspect(folder), folder);
    await expectRefusal(fromHub(), 'acme/broken');
    Object.assign(hub, { ignoreRange: true, noListing: true, noCommit: true });
    await expectRefusal(fromHub(), 'acme/broken');
    expect(hub.requests.filter(({ kind }) => kind === 'weights')).toEqual([]);
  });

  test('a path that is no checkpoint', async () => {
    await expect(inspect(join(scratch, 'nowhere'))).rejects.toMatchObject(refusal(/nowhere does not exist/));
    const file = join(await makeCheckpoint(scratch), 'model.safetensors');
    await expect(inspect(file)).rejects.toMatchObject(refusal(/neither a folder nor a \.gguf/));
  });
});

describe('a ready GGUF file', () => {
  test('has the facts of its checkpoint, and a name that does not depend on its own', async () => {
    const folder = await makeCheckpoint(scratch);
    const file = await convertFolder(folder);
    const { model, artifact } = await inspect(file);
    expect(model).toEqual({ ...(await inspect(folder)).model, architecture: 'llama' });
    await copyFile(file, `${folder}.gguf`);
    expect((await inspect(`${folder}.gguf`)).artifact).toBe(artifact);
  });

  test('is refused wherever it is cut off', async () => {
    const file = await convertFolder(await makeCheckpoint(scratch));
    for (const size of [(await stat(file)).size - 40, 20_000, 3000, 30, 0]) {
      await truncate(file, size);
      await expect(inspect(file)).rejects.toMatchObject(refusal(/model\.gguf.*(cut off|not a usable GGUF)/));
    }
  });
});
