import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { afterAll, expect, onTestFinished, vi } from 'vitest';
import { withModel } from '../../application/checkpoint/inspect.js';
import { readCheckpoint } from '../../application/checkpoint/read.js';
import { createStore } from '../../adapters/store/index.js';
import { freePort } from '../../adapters/system/ports.js';
import { ensureTools } from '../../adapters/tools/index.js';
import { planConversion } from '../../domain/checkpoint/plan.js';
import { MIXES, type Mix } from '../../domain/checkpoint/tensor-types.js';
import type { Inspection } from '../../domain/checkpoint/inspection.js';
import { jobLine, type BaseCache, type JobLine } from '../../domain/artifact/convert-job.js';
import { QUANTIZATIONS } from '../../domain/artifact/quantization.js';
import { convertModel } from '../../jobs/convert/convert.js';
import { startHub } from '../support/hub.js';

export const tools = await ensureTools(['llama.cpp']);
/** For sources on disk, which ask no Hub. */
export const OFFLINE = { endpoint: 'http://127.0.0.1:0' };
export const UNQUANTIZED: Mix = { fileType: 0, typesOf: ({ tensors }) => tensors.map(() => 'F32') };

const JOB = fileURLToPath(new URL('../../dist/jobs/convert/main.js', import.meta.url));

export const disk = (path: string) => ({ type: 'disk' as const, path });
export const sha256 = (data: Uint8Array) => createHash('sha256').update(data).digest('hex');

/** A folder that lasts as long as the test file. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'slipway-convert-'));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export async function hubForTest() {
  const hub = await startHub();
  onTestFinished(() => hub.close());
  return hub;
}

/** Converts a folder in this process, and returns the path of the GGUF file. */
export function convertFolder(folder: string, mix = MIXES.q8_0) {
  const root = mkdtempSync(`${folder}-store-`);
  return withModel({ ref: disk(folder) }, 'q8_0', OFFLINE, async (model) => {
    const plan = planConversion((await readCheckpoint(model.source)).checkpoint, mix);
    const { artifact, file } = await convertModel(
      { ...model, recipe: { type: 'convert', plan } },
      { store: createStore(root), ggmlLibrary: () => Promise.resolve(tools.ggml_library), onLine: () => undefined },
    );
    return join(root, artifact, file);
  });
}

/** Runs the built job as a runtime would. */
export function startJob(
  { source, artifact, model, base_cache }: Inspection & { base_cache?: BaseCache },
  root: string,
  env = {},
  wrapper: string[] = [],
) {
  const quantization = QUANTIZATIONS.find((each) => each === model.quantization) ?? 'q8_0';
  const spec = { source, artifact, quantization, base_cache, store: pathToFileURL(root).href };
  const argument = JSON.stringify({ ...spec, ggml_library: tools.ggml_library });
  const [program, ...args] = [...wrapper, process.execPath, JOB, argument];
  const child = spawn(program, args, { env: { HF_ENDPOINT: OFFLINE.endpoint, ...env } });
  onTestFinished(() => void child.kill('SIGKILL'));
  const lines: JobLine[] = [];
  let stderr = '';
  createInterface(child.stdout).on('line', (line) => lines.push(jobLine.parse(JSON.parse(line))));
  child.stderr.on('data', (data) => (stderr += data));
  const ended = once(child, 'close').then(([code]) => ({ code, lines, last: lines.at(-1), stderr }));
  return { child, ended, model: () => readFileSync(join(root, artifact, 'model.gguf')) };
}

/** Starts llama-server for the length of the test, and returns a function that posts to it. */
export async function serve(model: string, flags: string[] = []) {
  const port = await freePort('127.0.0.1');
  const address = ['--host', '127.0.0.1', '--port', String(port)];
  const child = spawn(tools.llama_server, ['-m', model, ...address, '-np', '1', '-c', '512', '-t', '1', ...flags]);
  const exited = once(child, 'close');
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (data) => (output += data));
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await exited;
  });

  const running = () => child.exitCode === null && child.signalCode === null;
  const healthy = async () => (await fetch(`http://127.0.0.1:${port}/health`).catch(() => undefined))?.ok;
  await vi.waitUntil(async () => !running() || (await healthy()), { timeout: 60_000, interval: 25 });
  expect(running(), output).toBe(true);

  return async (path: string, body: object) => {
    const response = await fetch(`http://127.0.0.1:${port}${path}`, { method: 'POST', body: JSON.stringify(body) });
    const text = await response.text();
    expect(response.status, text).toBe(200);
    return JSON.parse(text);
  };
}
