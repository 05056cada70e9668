import { lstat, readFile, realpath, rename, rm, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { sourceOptionsFrom } from '../../adapters/source/index.js';
import { withModel, type OpenModel } from '../../adapters/source/inspect.js';
import { openSource } from '../../adapters/source/open.js';
import { readSmallFile } from '../../adapters/source/reading.js';
import { createStore } from '../../adapters/store/index.js';
import { ensureTools } from '../../adapters/tools/index.js';
import { Outage, Refusal } from '../../domain/errors.js';
import type { JobLine } from '../../domain/job.js';
import { artifactManifest, MANIFEST_FILE, MODEL_FILE, type ArtifactManifest } from '../../domain/manifest.js';
import type { Quantization } from '../../domain/quantization.js';
import { parseSourceRef } from '../../domain/source.js';
import { convertModel } from './convert.js';

export interface StandaloneOptions {
  /** As `parseSourceRef` takes it: a path must be absolute. */
  model: string;
  out: string;
  quantization: Quantization;
  env: NodeJS.ProcessEnv;
  signal?: AbortSignal;
  /** Gets `log` and `progress` lines. The promise tells how it ended. */
  onLine: (line: JobLine) => void;
}

/** A store inside `out`, so that an unfinished model is never under its final name, and a second run resumes. */
const WORK_FOLDER = '.slipway-partial';
const RETRY_SECONDS = [1, 2, 4];
/** The Hub's limits reset every five minutes. */
const MAX_WAIT_SECONDS = 300;
const PROBE_MS = 8000;

/** Writes `model.gguf` and `manifest.json` into a folder, with no stack. */
export async function convertStandalone(options: StandaloneOptions): Promise<ArtifactManifest> {
  const { out, quantization, env, signal, onLine } = options;
  const ref = parseSourceRef(options.model);
  if (out.includes('://') || (await stat(out).catch(() => undefined))?.isFile())
    throw new Refusal(`${out} is not a folder. Give --out the path of one.`);

  for (let attempt = 0; ; attempt++) {
    try {
      return await withModel({ ref }, quantization, { ...sourceOptionsFrom(env), signal }, (model) =>
        convertInto(resolve(out), model, options),
      );
    } catch (error) {
      const pause = RETRY_SECONDS[attempt];
      if (!(error instanceof Outage) || pause === undefined) throw error;
      const seconds = Math.min(error.retryAfterSeconds ?? pause, MAX_WAIT_SECONDS);
      onLine({ type: 'log', message: `${error.message} Trying again in ${seconds} s` });
      await sleep(seconds * 1000, undefined, { signal });
    }
  }
}

/** One quick look at whether a checkpoint can be had, with no retry. */
export async function probeModel(
  model: string,
  env: NodeJS.ProcessEnv,
): Promise<'available' | 'refused' | 'unreachable'> {
  const options = { ...sourceOptionsFrom(env), stallSeconds: PROBE_MS / 1000, signal: AbortSignal.timeout(PROBE_MS) };
  try {
    const source = await openSource(parseSourceRef(model), options);
    const config = await readSmallFile(source, 'config.json').finally(() => source.close());
    return config ? 'available' : 'refused';
  } catch (error) {
    return error instanceof Refusal ? 'refused' : 'unreachable';
  }
}

async function convertInto(
  out: string,
  model: OpenModel,
  { env, onLine }: StandaloneOptions,
): Promise<ArtifactManifest> {
  const { artifact } = model.inspection;
  const log = (message: string): void => onLine({ type: 'log', message });
  const earlier = await earlierResultIn(out);
  if (earlier?.artifact === artifact) {
    log(`${out} already holds this model`);
    return earlier;
  }
  if (
    earlier &&
    model.recipe.type === 'copy' &&
    (await realpath(model.source.label)) === (await realpath(join(out, MODEL_FILE)))
  ) {
    throw new Refusal(`${model.source.label} is both the source and the result. Give --out another folder.`);
  }

  const work = join(out, WORK_FOLDER);
  const store = createStore(work);
  const ggmlLibrary = async (): Promise<string> =>
    (await ensureTools(['llama.cpp'], { env, onLine: log })).ggml_library;
  let manifest: ArtifactManifest;
  try {
    manifest = await convertModel(model, { store, ggmlLibrary, onLine });
  } catch (error) {
    if (error instanceof Refusal) await rm(work, { recursive: true, force: true }).catch(() => undefined);
    throw error;
  }
  await rm(join(out, MANIFEST_FILE), { force: true });
  for (const file of [MODEL_FILE, ...manifest.side_files.map(({ name }) => name), MANIFEST_FILE])
    await rename(join(fileURLToPath(store.uri(artifact)), file), join(out, file));
  await rm(work, { recursive: true, force: true });
  return manifest;
}

/** The result of an earlier conversion may be replaced. Anything else under those two names is refused. */
async function earlierResultIn(out: string): Promise<ArtifactManifest | undefined> {
  const statOf = (file: string) => lstat(join(out, file)).catch(() => undefined);
  const [modelFile, manifestFile] = await Promise.all([statOf(MODEL_FILE), statOf(MANIFEST_FILE)]);
  const manifest = await readFile(join(out, MANIFEST_FILE), 'utf8')
    .then((text) => artifactManifest.parse(JSON.parse(text)))
    .catch(() => undefined);
  const foreign =
    manifestFile && !manifest ? MANIFEST_FILE : modelFile && modelFile.size !== manifest?.size && MODEL_FILE;
  if (foreign) {
    throw new Refusal(
      `${join(out, foreign)} exists, and is not as Slipway wrote it. Move it, or give --out another folder.`,
    );
  }
  return modelFile && manifest;
}
