import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import Vllm from '../../adapters/engine/vllm/index.js';
import { inspectSource, withModel } from '../../application/checkpoint/inspect.js';
import { createStore } from '../../adapters/store/index.js';
import { mergeTensors } from '../../domain/checkpoint/merge.js';
import { parseHeader } from '../../domain/checkpoint/safetensors.js';
import { hardwareClass } from '../../domain/capacity/hardware.js';
import { partLayoutOf } from '../../domain/artifact/manifest.js';
import type { Quantization } from '../../domain/artifact/quantization.js';
import { convertModel } from '../../jobs/convert/convert.js';
import { convertStandalone } from '../../jobs/convert/standalone.js';
import { disk, hubForTest, OFFLINE, scratchFolder, sha256 } from './harness.js';
import { DAMAGES, makeBrokenCheckpoint, makeCheckpoint, patchJson } from '../support/checkpoints.js';
import { wrapped } from '../support/trainers.js';

const scratch = scratchFolder();
const newFolder = () => fs.mkdtempSync(join(scratch, 'out-'));
const vllm = new Vllm();
const inspect = (path: string, quantization: Quantization = 'none') =>
  inspectSource(disk(path), quantization, { ...OFFLINE, engines: [vllm] });
const convert = (model: string, out: string, quantization: Quantization = 'none') =>
  convertStandalone({ model, out, quantization, env: process.env, onLine: () => {} });

function tensorsIn(folder: string) {
  const files = fs.readdirSync(folder).filter((file) => file.endsWith('.safetensors'));
  const tensors = files.flatMap((file) => {
    const bytes = fs.readFileSync(join(folder, file));
    return parseHeader(file, bytes, bytes.length).map(({ name, dtype, shape, start, end }) => [
      name,
      { dtype, shape, sha256: sha256(bytes.subarray(start, end)) },
    ]);
  });
  return Object.fromEntries(tensors);
}

describe('weights as they are', () => {
  it("are a Hub repo's shards in one file, and go on from the parts that are stored", async () => {
    const checkpoint = await makeCheckpoint(scratch, { hidden: 512, layers: 4, shards: 4 });
    const hub = await hubForTest();
    hub.addRepo('acme/model', checkpoint);
    const root = newFolder();
    const store = createStore(root);
    const run = () =>
      withModel(
        { ref: { type: 'hub', repo: 'acme/model', revision: 'main' } },
        'none',
        { endpoint: hub.url },
        async (model) => {
          const manifest = await convertModel(model, {
            store,
            ggmlLibrary: () => Promise.reject(new Error()),
            onLine: () => {},
          });
          expect(manifest).toMatchObject({ format: 'safetensors', size: model.inspection.artifact_bytes });
          return manifest;
        },
      );
    const downloads = () => hub.requests.splice(0).filter(({ kind }) => kind === 'weights');

    const manifest = await run();
    const { artifact, file, size } = manifest;
    expect(tensorsIn(join(root, artifact))).toEqual(tensorsIn(checkpoint));
    expect(downloads()).toHaveLength(4);

    const whole = fs.readFileSync(join(root, artifact, file));
    await store.remove(artifact);
    const upload = await store.begin(artifact, partLayoutOf(size), file);
    await store.putPart(upload, 1, whole.subarray(0, upload.partSize));
    expect(await run()).toEqual(manifest);
    expect(downloads().map(({ file }) => file)).not.toContain('model-00001-of-00004.safetensors');
  });

  it('lie where their types can be mapped', () => {
    const tensor = (dtype: string, bytes: number) => ({
      name: dtype,
      file: '',
      dtype,
      shape: [1],
      start: 0,
      end: bytes,
    });
    const { tensors } = mergeTensors([tensor('BOOL', 1), tensor('BF16', 2), tensor('F32', 4), tensor('I64', 8)]);
    expect(tensors.map(({ source, position }) => position % source.end)).toEqual([0, 0, 0, 0]);
  });

  it('are refused for a NaN, and leave nothing', async () => {
    const folder = await makeCheckpoint(scratch);
    const out = newFolder();
    const weights = fs.readFileSync(join(folder, 'model.safetensors'));
    weights.writeUInt16LE(0x7fc0, weights.length - 2);
    fs.writeFileSync(join(folder, 'model.safetensors'), weights);
    await expect(convert(folder, out)).rejects.toThrow(/the tensor ".+" in model\.safetensors holds a NaN/);
    expect(fs.readdirSync(out)).toEqual([]);
  });

  it("lose a trainer's wrappers, and the byte order marks that Python cannot read", async () => {
    const plain = await makeCheckpoint(scratch);
    const folder = await makeCheckpoint(scratch);
    const out = newFolder();
    await wrapped('module.', 'FSDPLlamaForCausalLM', '_checkpoint_wrapped_module.')(folder);
    const settings = fs.readFileSync(join(folder, 'tokenizer_config.json'), 'utf8');
    fs.writeFileSync(join(folder, 'tokenizer_config.json'), `\ufeff${settings}`);
    await convert(folder, out);
    expect(tensorsIn(out)).toEqual(tensorsIn(plain));
    expect(JSON.parse(fs.readFileSync(join(out, 'config.json'), 'utf8')).architectures).toEqual(['LlamaForCausalLM']);
    expect(fs.readFileSync(join(out, 'tokenizer_config.json'), 'utf8')).toBe(settings);
  });

  it("need no table, and leave a repo's code behind", async () => {
    const folder = await makeCheckpoint(scratch);
    const out = newFolder();
    const auto_map = { AutoModelForCausalLM: 'modeling.GraniteForCausalLM' };
    await patchJson(folder, 'config.json', { architectures: ['GraniteForCausalLM'], model_type: 'granite', auto_map });
    for (const file of ['modeling.py', 'training_args.bin']) fs.writeFileSync(join(folder, file), 'not to be read');
    await convert(folder, out);
    expect(fs.readdirSync(out).sort().join(' ')).toBe(
      'config.json manifest.json model.safetensors tokenizer.json tokenizer_config.json',
    );
    expect(fs.readFileSync(join(out, 'config.json'), 'utf8')).not.toContain('auto_map');
  });

  it('replace a result of the other format, and never a checkpoint or their own source', async () => {
    const folder = await makeCheckpoint(scratch, { shards: 2 });
    const out = newFolder();
    await convert(folder, out, 'q8_0');
    await convert(folder, out);
    expect(fs.readdirSync(out)).not.toContain('model.gguf');
    await expect(convert(out, out, 'q8_0')).rejects.toThrow(/both the source and the result/);
    await expect(convert(folder, folder)).rejects.toThrow(/config\.json exists/);
    await convert(folder, out, 'q8_0');
    expect(fs.readdirSync(out).sort().join(' ')).toBe('manifest.json model.gguf tokenizer.json tokenizer_config.json');
  });
});

describe('inspect', () => {
  it('gives each quantization an artifact of its own', async () => {
    const folder = await makeCheckpoint(scratch, { hidden: 128 });
    const found = await Promise.all((['bf16', 'none', 'fp8', 'w4a16'] as const).map((each) => inspect(folder, each)));
    expect(new Set(found.map(({ artifact }) => artifact)).size).toBe(4);
  });

  it("has none of llama.cpp's tricks", async () => {
    const folder = await makeCheckpoint(scratch, { architecture: 'bert' });
    const forLlamaCpp = (await inspect(folder, 'q8_0')).model;
    const { model } = await inspect(folder);
    expect(forLlamaCpp).toMatchObject({ text_rules: {}, scoring: { second_segment_offset: expect.any(Number) } });
    expect(model).not.toHaveProperty('text_rules');
    expect(model.scoring).toMatchObject({ second_segment_offset: null, single_text: true });
  });

  it.each([
    'pickle-only',
    'custom-code',
    'already-quantized',
    'other-model-type',
    'no-tokenizer',
    'missing-shard',
    'wrong-shapes',
    'missing-tensor',
    'wrong-label-count',
    'integer-weights',
    'cut-off',
  ] as (keyof typeof DAMAGES)[])('refuses %s', async (name) => {
    await expect(inspect(await makeBrokenCheckpoint(scratch, name))).rejects.toThrow(DAMAGES[name].says);
  });

  it('refuses a class that vLLM lacks, and GGUF', async () => {
    await expect(inspect(await makeBrokenCheckpoint(scratch, 'unknown-architecture'))).rejects.toThrow(/Walrus.*vLLM/);
    const folder = newFolder();
    fs.writeFileSync(join(folder, 'a.gguf'), '');
    for (const path of [folder, join(folder, 'a.gguf')]) await expect(inspect(path)).rejects.toThrow(/it is GGUF/);
  });

  it('refuses such a class with no stack too, and takes one that another engine runs', async () => {
    const folder = await makeBrokenCheckpoint(scratch, 'unknown-architecture');
    await expect(convert(folder, newFolder())).rejects.toThrow(/Walrus.*vLLM/);
    const engines = [vllm, { title: 'Another', whyNotArchitecture: () => undefined }];
    expect((await inspectSource(disk(folder), 'none', { ...OFFLINE, engines })).model.architecture).toMatch(/Walrus/);
  });

  it("refuses a class whose config only the repo's own code can read", async () => {
    const folder = await makeCheckpoint(scratch);
    await patchJson(folder, 'config.json', { architectures: ['MiniCPMForCausalLM'], model_type: 'minicpm' });
    await expect(inspect(folder)).rejects.toThrow(/MiniCPMForCausalLM.*llama\.cpp/);
  });

  it('refuses what cannot be quantized', async () => {
    const narrow = await makeCheckpoint(scratch);
    const gpt2 = await makeCheckpoint(scratch, { architecture: 'gpt2' });
    await expect(inspect(narrow, 'w4a16')).rejects.toThrow(/groups of 128.*64 columns.*fp8 or none/);
    await expect(inspect(gpt2, 'fp8')).rejects.toThrow(/Llama's layers.*Use the quantization none/);
  });

  it('refuses GPUs that would cut a head or a group in two', async () => {
    const folder = await makeCheckpoint(scratch, { hidden: 256 });
    const on = (gpus: number, args: string[] = []) => ({ name: 'big', ...hardwareClass.parse({ gpus, args }) });
    const { model: plain } = await inspect(folder);
    const { model: grouped } = await inspect(folder, 'w4a16');
    vllm.vetHardware(plain, on(4));
    vllm.vetHardware(plain, on(3, ['-tp', '1', '-pp', '3']));
    expect(() => vllm.vetHardware(plain, on(3))).toThrow(/3 GPUs.*one of: 1, 2, 4\./);
    expect(() => vllm.vetHardware(grouped, on(4))).toThrow(/groups.*one of: 1, 2\./);
  });
});
