import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { DiskSource } from '../../adapters/source/disk.js';
import { inspectSource, withModel } from '../../application/checkpoint/inspect.js';
import { originalOf } from '../../domain/checkpoint/adapter/base-name.js';
import type { PinnedSource } from '../../domain/checkpoint/inspection.js';
import { parseSourceRef } from '../../domain/checkpoint/source.js';
import { makeCheckpoint, patchJson } from '../support/checkpoints.js';
import { HUB_TOKEN } from '../support/hub.js';
import { makeAdapter } from '../support/tiny-adapter.js';
import { disk, hubForTest, OFFLINE, scratchFolder } from './harness.js';

const COMMIT = 'ab'.repeat(20);
const scratch = scratchFolder();
const base = await makeCheckpoint(scratch);
const otherBase = await makeCheckpoint(scratch, { seed: 1 });

const inspect = (model: string, { base, ...options }: { base?: string; [option: string]: unknown } = {}) =>
  inspectSource(parseSourceRef(model), 'q8_0', {
    ...OFFLINE,
    ...options,
    base: base ? parseSourceRef(base) : undefined,
  });
const reopen = (source: PinnedSource, options = OFFLINE) =>
  withModel(source, 'q8_0', options, ({ inspection }) => Promise.resolve(inspection));

function copyOf(folder: string, to = mkdtempSync(join(scratch, 'copy-'))) {
  cpSync(folder, to, { recursive: true });
  return to;
}

describe('an adapter and its base', () => {
  test('both name the artifact, by their content', async () => {
    const adapter = await makeAdapter(scratch, base);
    const { artifact, source } = await inspect(adapter);
    expect(source).toMatchObject({ ref: disk(adapter), base: { ref: disk(base) } });
    expect((await inspect(copyOf(adapter), { base: copyOf(base) })).artifact).toBe(artifact);

    const others = [
      inspect(base),
      inspect(adapter, { base: otherBase }),
      inspect(await makeAdapter(scratch, base, { seed: 1 })),
      inspect(await makeAdapter(scratch, base, { config: { lora_alpha: 8 } })),
    ];
    for (const other of await Promise.all(others)) expect(other.artifact).not.toBe(artifact);
  });

  test('are refused once the base has changed', async () => {
    const own = copyOf(base);
    const { source } = await inspect(await makeAdapter(scratch, own));
    copyOf(otherBase, own);
    await expect(reopen(source)).rejects.toThrow(`${own} has changed since it was inspected`);
  });

  test('are pinned on the Hub, at the revision that the adapter names, and with no weights read', async () => {
    const hub = await hubForTest();
    const options = { endpoint: hub.url, cacheDir: mkdtempSync(join(scratch, 'cache-')) };
    const first = hub.addRepo('acme/base', base);
    hub.addRepo('acme/lora', await makeAdapter(scratch, 'acme/base'));
    const earlier = await inspect('acme/lora', options);
    expect(earlier.source.base).toEqual({ ref: { type: 'hub', repo: 'acme/base' }, revision: first });

    const second = hub.addRepo('acme/base', otherBase);
    expect((await inspect('acme/lora', options)).source.base?.revision).toBe(second);
    expect((await reopen(earlier.source, options)).artifact).toBe(earlier.artifact);

    const pinning = await makeAdapter(scratch, 'acme/base', { config: { revision: first } });
    const revisionWith = async (base?: string) => (await inspect(pinning, { ...options, base })).source.base?.revision;
    const revisions = await Promise.all([undefined, 'acme/base', 'acme/base@main'].map(revisionWith));
    expect(revisions).toEqual([first, first, second]);
    expect(hub.requests.filter(({ repo, kind }) => repo === 'acme/base' && kind === 'weights')).toEqual([]);
  });

  test('each need a token that may read them, every time', async () => {
    const hub = await hubForTest();
    const options = { endpoint: hub.url, cacheDir: mkdtempSync(join(scratch, 'cache-')) };
    hub.addRepo('acme/gated', base, { gated: true });
    hub.addRepo('acme/lora', await makeAdapter(scratch, 'acme/gated'));
    await inspect('acme/lora', { ...options, token: HUB_TOKEN });
    await expect(inspect('acme/lora', options)).rejects.toThrow(/acme\/lora.*acme\/gated is gated/);
  });
});

describe('the base that a config names', () => {
  test.each([
    [null, /names no base model.*with --base/],
    ['', /names no base model/],
    ['/workspace/absent/llama', /"\/workspace\/absent\/llama".*does not exist here.*with --base/],
    ['C:\\models\\llama', /does not exist here.*--base/],
    ['./llama', /does not exist here.*--base/],
    ['models/llama', /does not exist here.*--base/],
    [`/absent/hub/models--acme--big-7b/snapshots/${COMMIT}`, new RegExp(`--base acme/big-7b@${COMMIT}`)],
    [`/absent/models--unsloth--big-bnb-4bit/snapshots/${COMMIT}`, /--base unsloth\/big /],
  ])('is refused with no request when it is %j', async (name, says) => {
    await expect(inspect(await makeAdapter(scratch, name))).rejects.toThrow(says);
  });

  test("is looked for from the trainer's working folder, if that is a relative path", async () => {
    const project = mkdtempSync(join(scratch, 'project-'));
    const out = join(project, 'runs', 'sft');
    mkdirSync(out, { recursive: true });
    const found = copyOf(base, join(project, 'models', 'llama'));
    const adapter = await makeAdapter(out, 'models/llama');
    expect((await inspect(adapter)).source.base?.ref).toEqual(disk(found));

    copyOf(otherBase, join(out, 'models', 'llama'));
    await expect(inspect(adapter)).rejects.toThrow(/may mean .*sft\/models\/llama or .*--base/);
    copyOf(base, join(project, 'acme', 'llama'));
    await expect(inspect(await makeAdapter(out, 'acme/llama'))).rejects.toThrow(/may mean .* or a Hub repo/);
  });

  test.each([base, 's3://private/model'])('may not be %s for an adapter on the Hub', async (name) => {
    const hub = await hubForTest();
    hub.addRepo('acme/lora', await makeAdapter(scratch, name));
    await expect(inspect('acme/lora', { endpoint: hub.url })).rejects.toThrow(/may name only a Hub repo.*--base/);
    expect((await inspect('acme/lora', { endpoint: hub.url, base })).source.base?.ref).toEqual(disk(base));
  });

  test('obeys allowed_sources, also through links and relative paths', async () => {
    const runs = mkdtempSync(join(scratch, 'runs-'));
    const attempt = async (name: string) => inspect(await makeAdapter(runs, name), { allowed: [runs] });
    symlinkSync(base, join(runs, 'link'));
    for (const name of [base, `${base}-absent`, `${runs}/../${base.split('/').at(-1)}`, 's3://private/model']) {
      await expect(attempt(name)).rejects.toThrow(/outside allowed_sources/);
    }
    await expect(attempt(`../${base.split('/').at(-1)}`)).rejects.toThrow(/does not exist here/);
    for (const name of [join(runs, 'link'), './link']) await expect(attempt(name)).rejects.toThrow(/leads elsewhere/);
    expect((await attempt(copyOf(base, join(runs, 'own')))).source.base).toBeDefined();
  });

  test("does not stand in for a run's tokenizer that is outside allowed_sources", async () => {
    const run = mkdtempSync(join(scratch, 'run-'));
    const final = copyOf(await makeAdapter(scratch, base), join(run, 'final'));
    const options = { allowed: [final, base] };
    const { source } = await inspect(final, options);
    expect((await reopen(source)).source.revision).toBe(source.revision);
    cpSync(join(base, 'tokenizer.json'), join(run, 'tokenizer.json'));
    await expect(inspect(final, options)).rejects.toThrow(/its run's is outside allowed_sources/);
  });

  test('is hashed once for adapters that are inspected at the same time', async () => {
    const adapters = await Promise.all([1, 2, 3, 4].map((seed) => makeAdapter(scratch, base, { seed })));
    // Files that have only just been written are hashed each time.
    vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 60_000);
    const hashes = vi.spyOn(DiskSource.prototype as unknown as { hashContent(file: string): unknown }, 'hashContent');
    onTestFinished(() => void vi.restoreAllMocks());
    const cacheDir = mkdtempSync(join(scratch, 'hashes-'));
    const found = await Promise.all(adapters.map((adapter) => inspect(adapter, { cacheDir })));
    expect(new Set(found.map(({ source }) => source.base!.revision)).size).toBe(1);
    expect(hashes.mock.calls.filter(([file]) => file === 'model.safetensors')).toHaveLength(1);
  });

  test('is refused if it is a 4-bit copy, with the repo to give', async () => {
    const hub = await hubForTest();
    const copy = copyOf(base);
    await patchJson(copy, 'config.json', { quantization_config: { load_in_4bit: true }, _name_or_path: 'acme/base' });
    hub.addRepo('unsloth/base-bnb-4bit', copy);
    const refusal = inspect(await makeAdapter(scratch, 'unsloth/base-bnb-4bit'), { endpoint: hub.url });
    await expect(refusal).rejects.toThrow(/is quantized.*--base acme\/base /);
  });

  test.each([
    ['unsloth/Qwen3-4B-unsloth-bnb-4bit', undefined, 'unsloth/Qwen3-4B'],
    ['unsloth/llama-3-8b-bnb-4bit', 'unsloth/llama-3-8b-bnb-4bit', 'unsloth/llama-3-8b'],
    ['Qwen/Qwen2.5-7B-Instruct-GPTQ-Int4', '/mnt/job/model', 'Qwen/Qwen2.5-7B-Instruct'],
    ['/data/copy', 'Qwen/Qwen2.5-7B-AWQ', 'Qwen/Qwen2.5-7B'],
    ['TheBloke/Llama-2-7B-GPTQ', undefined, undefined],
  ])('%s, made from %s, leads to %s', (copy, madeFrom, original) => {
    expect(originalOf(copy, madeFrom)).toBe(original);
  });
});

describe('a base that is given', () => {
  test('is refused for a whole model, also one that was inspected before', async () => {
    const hub = await hubForTest();
    const options = { endpoint: hub.url, cacheDir: mkdtempSync(join(scratch, 'cache-')) };
    hub.addRepo('acme/whole', base);
    await inspect('acme/whole', options);
    await expect(inspect('acme/whole', { ...options, base })).rejects.toThrow(/not an adapter.*Leave out --base/);
  });

  test('is refused if it is an adapter or GGUF', async () => {
    const adapter = await makeAdapter(scratch, base);
    const ggufs = mkdtempSync(join(scratch, 'gguf-'));
    writeFileSync(join(ggufs, 'model.gguf'), '');
    await expect(inspect(adapter, { base: adapter })).rejects.toThrow(/holds an adapter itself/);
    await expect(inspect(adapter, { base: copyOf(adapter, copyOf(base)) })).rejects.toThrow(/holds an adapter itself/);
    for (const base of [ggufs, join(ggufs, 'model.gguf')]) {
      await expect(inspect(adapter, { base })).rejects.toThrow(/it is GGUF/);
    }
  });
});

test('a folder with whole weights and an adapter must say which is meant, unless it was pinned as a whole model', async () => {
  const both = copyOf(base);
  const whole = await inspect(both);
  const adapter = await makeAdapter(scratch, base);
  copyOf(adapter, both);
  await expect(inspect(both)).rejects.toThrow(`give --base ${both}`);
  expect((await inspect(both, { base: both })).source.base?.ref).toEqual(disk(both));
  expect((await reopen(whole.source)).artifact).toBe(whole.artifact);

  for (const folder of [both, adapter]) rmSync(join(folder, 'adapter_model.safetensors'));
  expect((await inspect(both)).artifact).toBe(whole.artifact);
  await expect(inspect(adapter)).rejects.toThrow(/no adapter_model\.safetensors/);
});
