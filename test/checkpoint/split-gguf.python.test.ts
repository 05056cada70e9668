import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import koffi from 'koffi';
import { describe, expect, onTestFinished, test } from 'vitest';
import { inspectSource, withModel } from '../../application/checkpoint/inspect.js';
import type { SourceOptions } from '../../adapters/source/source.js';
import { createStore } from '../../adapters/store/index.js';
import { ensureTools } from '../../adapters/tools/index.js';
import { partLayoutOf } from '../../domain/artifact/manifest.js';
import { OTHER_TENSOR_TYPES } from '../../domain/checkpoint/gguf-sizes.js';
import { parseSourceRef } from '../../domain/checkpoint/source.js';
import { convertModel } from '../../jobs/convert/convert.js';
import { makeCheckpoint, SEVERAL_PARTS } from '../support/checkpoints.js';
import { startSeaweed } from '../support/seaweed.js';
import { convertFolder, hubForTest, OFFLINE, scratchFolder, serve, sha256, tools } from './harness.js';

const scratch = scratchFolder();
const { python } = await ensureTools(['python-converter'], { onLine: console.log });
const ggufSplit = (...args: string[]) => promisify(execFile)(join(dirname(python), 'llama-gguf-split'), args);
const newFolder = () => fs.mkdtempSync(join(scratch, 'folder-'));
const refusal = (says: RegExp) => ({ name: 'Refusal', message: expect.stringMatching(says) });
const inspect = (model: string, options: Partial<SourceOptions> = {}) =>
  inspectSource(parseSourceRef(model), 'q8_0', { ...OFFLINE, ...options });

/** Splits a file with llama.cpp's own tool, which also says what the pieces join into. */
async function split(whole: string, flags: string[], folder = newFolder()) {
  fs.mkdirSync(folder, { recursive: true });
  await ggufSplit('--split', ...flags, whole, join(folder, 'Tiny-Q8_0'));
  const pieces = fs.readdirSync(folder).map((name) => join(folder, name));
  const merged = join(newFolder(), 'merged.gguf');
  await ggufSplit('--merge', pieces[0]!, merged);
  return { folder, pieces, merged, hash: sha256(fs.readFileSync(merged)) };
}

function take(model: string, options: Partial<SourceOptions> = {}, root = newFolder()) {
  const destination = { store: createStore(root), ggmlLibrary: () => Promise.reject(new Error()), onLine: () => {} };
  return withModel({ ref: parseSourceRef(model) }, 'q8_0', { ...OFFLINE, ...options }, async (opened) => {
    const { artifact, file } = await convertModel(opened, destination);
    const path = join(root, artifact, file);
    return { ...opened.inspection, path, hash: sha256(fs.readFileSync(path)) };
  });
}

// It has 21 tensors.
const whole = await convertFolder(await makeCheckpoint(scratch));
const IN_THREE = ['--split-max-tensors', '8'];
/** As a repo keeps a large model. Its first piece has only the metadata. */
const repo = newFolder();
const nested = await split(whole, [...IN_THREE, '--no-tensor-first-split'], join(repo, 'Q8_0'));
fs.copyFileSync(whole, join(repo, 'Tiny-Q4_0.gguf'));

test('any piece, or their folder, gives the file that llama-gguf-split merges, and llama-server runs it', async () => {
  const { folder, pieces, hash } = await split(whole, IN_THREE);
  expect(pieces).toHaveLength(3);
  const taken = await Promise.all([...pieces, folder].map((model) => take(model)));
  const { model } = await inspect(whole);
  for (const each of taken) expect(each).toMatchObject({ hash, model, converter: 'none' });
  expect(new Set(taken.slice(0, 3).map(({ artifact }) => artifact)).size).toBe(1);

  const replyOf = async (file: string) => {
    const post = await serve(file);
    const request = { prompt: 'the', n_predict: 4, n_probs: 5, temperature: 0, grammar: 'root ::= [a-z]{9}' };
    return (await post('/completion', request)).completion_probabilities;
  };
  const expected = await replyOf(whole);
  expect(expected).toHaveLength(4);
  expect(await replyOf(taken[0]!.path)).toEqual(expected);
});

test('a subfolder that is named after the quantization is searched, on disk, on the Hub and in a bucket', async () => {
  const hub = await hubForTest();
  hub.addRepo('acme/tiny-GGUF', repo);
  const weed = await startSeaweed();
  onTestFinished(() => weed.close());
  await weed.putFolder('s3://models/tiny/Q8_0', nested.folder);
  const options = { endpoint: hub.url, env: weed.env };
  const piece = 's3://models/tiny/Q8_0/Tiny-Q8_0-00002-of-00004.gguf';
  for (const model of [repo, 'acme/tiny-GGUF', 's3://models/tiny', piece]) {
    expect((await take(model, options)).hash, model).toBe(nested.hash);
  }
  await expect(inspectSource(parseSourceRef('acme/tiny-GGUF'), 'f16', options)).rejects.toThrow(/only q8_0, q4_0/);

  for (const model of [piece, nested.pieces[1]!]) {
    await expect(inspect(model, { ...options, allowed: [model] })).rejects.toMatchObject(
      refusal(/00001-of-00004\.gguf is not a source that this key may submit/),
    );
    await inspect(model, { ...options, allowed: [dirname(model)] });
  }
});

test.for([1, 2, 3, 4])("piece %i is held to the Hub's SHA-256", async (number) => {
  const hub = await hubForTest();
  hub.addRepo('acme/tiny-GGUF', repo);
  hub.wrongHashes = new RegExp(`${number}-of`);
  const root = newFolder();
  await expect(take('acme/tiny-GGUF', { endpoint: hub.url }, root)).rejects.toMatchObject(
    refusal(new RegExp(`${number}-of-00004\\.gguf does not match the SHA-256`)),
  );
  expect(await createStore(root).list()).toEqual([]);
});

test('every piece is pinned', async () => {
  const { pieces } = await split(whole, IN_THREE);
  const { source } = await inspect(pieces[0]!);
  const bytes = fs.readFileSync(pieces[2]!);
  fs.writeFileSync(pieces[2]!, bytes.fill(1, bytes.length - 64));
  await expect(withModel(source, 'q8_0', OFFLINE, () => Promise.resolve())).rejects.toThrow(/has changed since/);
});

test('an interrupted copy fills in the missing parts, and does not download the weights that it has', async () => {
  const large = await convertFolder(await makeCheckpoint(scratch, SEVERAL_PARTS));
  const { folder, merged, hash } = await split(large, ['--split-max-size', '14M']);
  const hub = await hubForTest();
  hub.addRepo('acme/large-GGUF', folder);
  const { artifact, artifact_bytes } = await inspect('acme/large-GGUF', { endpoint: hub.url });
  const root = newFolder();
  const store = createStore(root);
  const upload = await store.begin(artifact, partLayoutOf(artifact_bytes), 'model.gguf');
  const bytes = fs.readFileSync(merged);
  for (const number of [1, 2, 4]) {
    await store.putPart(upload, number, bytes.subarray((number - 1) * upload.partSize, number * upload.partSize));
  }
  expect((await take('acme/large-GGUF', { endpoint: hub.url }, root)).hash).toBe(hash);
  const begunInside = hub.requests.filter(({ start }) => start > 0).map(({ file }) => file);
  expect(begunInside).toEqual(['Tiny-Q8_0-00002-of-00003.gguf', 'Tiny-Q8_0-00003-of-00003.gguf']);
});

describe('inspect refuses by name', async () => {
  const sound = await split(whole, IN_THREE);
  const piecesBy = async (tensors: number, model = whole) =>
    (await split(model, ['--split-max-tensors', String(tensors)])).pieces;
  const deeper = await convertFolder(await makeCheckpoint(scratch, { layers: 3 }));
  const from = (other: string | undefined) => (piece: string) => fs.copyFileSync(other!, piece);
  const lessBy = (bytes: number) => (piece: string) => fs.truncateSync(piece, fs.statSync(piece).size - bytes);

  test.each<[string, (second: string) => void, RegExp]>([
    ['a missing piece', fs.rmSync, /00002-of-00003\.gguf, a piece of the split model, is missing/],
    ['a piece without its last byte', lessBy(1), /00002-of-00003\.gguf is cut off/],
    ['a piece with half a header', (piece) => fs.truncateSync(piece, 60), /00002-of-00003\.gguf is cut off/],
    ['stray bytes', (piece) => fs.appendFileSync(piece, 'stray'), /5 bytes of .*00002-of-00003\.gguf/],
    ['a whole model', from(whole), /00002-of-00003\.gguf does not belong.*not a piece/],
    ['a piece out of its place', from(sound.pieces[2]), /00002-of-00003\.gguf does not belong.*piece 3 of 3/],
    ['a piece of a finer split', from((await piecesBy(6))[1]), /00002-of-00003\.gguf does not belong.*piece 2 of 4/],
    ["another model's piece", from((await piecesBy(10, deeper))[1]), /00002-of-00003\.gguf does not.*30 tensors.*21/],
    ['a repeated tensor', from((await piecesBy(7))[1]), /00002-of-00003\.gguf does not.*also in .*00001-of/],
  ])('%s', async (_, damage, says) => {
    const folder = newFolder();
    fs.cpSync(sound.folder, folder, { recursive: true });
    damage(join(folder, 'Tiny-Q8_0-00002-of-00003.gguf'));
    for (const model of [folder, join(folder, 'Tiny-Q8_0-00003-of-00003.gguf')]) {
      await expect(inspect(model)).rejects.toMatchObject(refusal(says));
    }
  });

  test('pieces that leave a tensor out', async () => {
    const { folder, pieces } = await split(whole, IN_THREE);
    fs.copyFileSync((await piecesBy(9))[2]!, pieces[2]!);
    await expect(inspect(folder)).rejects.toMatchObject(refusal(/00001-of-00003\.gguf and.*19 tensors.*21/));
  });

  test('a piece that was renamed', async () => {
    const renamed = join(newFolder(), 'model.gguf');
    fs.copyFileSync(sound.pieces[0]!, renamed);
    await expect(inspect(renamed)).rejects.toMatchObject(refusal(/model\.gguf is one piece.*names/));
  });
});

test("the sizes of other programs' tensor types are ggml's", () => {
  const ggml = koffi.load(tools.ggml_library);
  const [nameOf, blockOf, bytesOf] = ['str ggml_type_name', 'int64_t ggml_blck_size', 'size_t ggml_type_size'].map(
    (start) => ggml.func(`${start}(int)`),
  );
  for (const [name, { id, block, bytes }] of Object.entries(OTHER_TENSOR_TYPES)) {
    expect([nameOf!(id).toUpperCase(), blockOf!(id), bytesOf!(id)]).toEqual([name, block, bytes]);
  }
});
