import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createEngine } from '../../adapters/engine/index.js';
import type { CacheUse } from '../../adapters/source/base-cache/index.js';
import { sourceOptionsFrom } from '../../adapters/source/index.js';
import { finalModelIn } from '../../application/checkpoint/choose-models.js';
import { withModel, type OpenModel } from '../../application/checkpoint/inspect.js';
import { formatOf } from '../../application/checkpoint/recipe.js';
import { openSource } from '../../adapters/source/open.js';
import { readSmallFile } from '../../adapters/source/reading.js';
import type { Store } from '../../adapters/store/index.js';
import { S3Out } from '../../adapters/store/s3/out.js';
import { ensureTools } from '../../adapters/tools/index.js';
import { Outage, Refusal } from '../../domain/support/errors.js';
import type { JobLine } from '../../domain/artifact/convert-job.js';
import { MODEL_FILES, type ArtifactManifest } from '../../domain/artifact/manifest.js';
import { SERVED_BY, usualQuantization, type Quantization } from '../../domain/artifact/quantization.js';
import { isS3Uri, parseS3Uri } from '../../domain/artifact/s3-uri.js';
import { labelOf, parseSourceRef } from '../../domain/checkpoint/source.js';
import { ENGINES } from '../../domain/workload/engines.js';
import { convertModel } from './convert.js';
import { writeToFolder } from './out-folder.js';
import { sideFilesOf } from './side-files.js';

export interface StandaloneOptions {
  /** As `parseSourceRef` takes it: a path must be absolute. */
  model: string;
  /** For an adapter, in the same form: its base, in place of the one that it names. */
  base?: string;
  baseCache?: CacheUse['cache'];
  /** A folder, or `s3://bucket/prefix`. */
  out: string;
  /** Default: llama.cpp's usual one for the kind of model. */
  quantization?: Quantization;
  env: NodeJS.ProcessEnv;
  signal?: AbortSignal;
  /** Gets `log` and `progress` lines. The promise tells how it ended. */
  onLine: (line: JobLine) => void;
}

const RETRY_SECONDS = [1, 2, 4];
/** The Hub's limits reset every five minutes. */
const MAX_WAIT_SECONDS = 300;
const PROBE_MS = 8000;

/** Writes the model file, its side files and `manifest.json` to a folder or under a prefix, with no stack. */
export async function convertStandalone(options: StandaloneOptions): Promise<ArtifactManifest> {
  const { base, baseCache, out, quantization = usualQuantization('llama.cpp'), env, signal, onLine } = options;
  const wanted = { ref: parseSourceRef(options.model), ...(base && { base: { ref: parseSourceRef(base) } }) };
  const bases = baseCache && { cache: baseCache, log: (message: string) => onLine({ type: 'log', message }) };
  if (isS3Uri(out)) parseS3Uri(out);
  else if (out.includes('://') || (await stat(out).catch(() => undefined))?.isFile())
    throw new Refusal(`${out} is not a folder. Give --out the path of one, or s3://bucket/prefix.`);
  // No engine is named here, so it refuses only a model that none could serve.
  const readers = ENGINES.filter((name) => SERVED_BY[name].choices.includes(quantization));
  const engines = await Promise.all(readers.map(createEngine));

  for (let attempt = 0; ; attempt++) {
    try {
      const sources = { ...sourceOptionsFrom(env), signal, engines, bases };
      const { ref, note } = await finalModelIn(wanted.ref, sources);
      if (note) onLine({ type: 'log', message: note });
      const convertTo = (type: Quantization): Promise<ArtifactManifest> =>
        withModel({ ...wanted, ref }, type, sources, (model) => {
          const usual = usualQuantization('llama.cpp', model.inspection.model.kind);
          return options.quantization || type === usual ? convertInto(model, options) : convertTo(usual);
        });
      return await convertTo(quantization);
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

async function convertInto(model: OpenModel, options: StandaloneOptions): Promise<ArtifactManifest> {
  const { out, env, onLine } = options;
  const log = (message: string): void => onLine({ type: 'log', message });
  const ggmlLibrary = async (): Promise<string> =>
    (await ensureTools(['llama.cpp'], { env, onLine: log })).ggml_library;
  const convert = (store: Store): Promise<ArtifactManifest> => convertModel(model, { store, ggmlLibrary, onLine });

  const { manifest, converted } = await (isS3Uri(out)
    ? writeToBucket(options, model, convert)
    : writeToFolder(resolve(out), model, convert));
  if (!converted) log(`${out} already holds this model`);
  return manifest;
}

async function writeToBucket(
  { out, env, signal }: StandaloneOptions,
  model: OpenModel,
  convert: (store: Store) => Promise<ArtifactManifest>,
): Promise<{ manifest: ArtifactManifest; converted: boolean }> {
  const store = new S3Out(parseS3Uri(out), { env, signal });
  const { source, recipe, inspection } = model;
  const file = MODEL_FILES[formatOf(recipe)];
  const earlier = await store.finished(inspection.artifact, file);
  if (earlier) return { manifest: earlier, converted: false };
  const { base } = inspection.source;
  const from = source.gguf
    ? source.label
    : `${base ? labelOf(base.ref) : source.label}/${recipe.type === 'copy' ? recipe.file : MODEL_FILES.safetensors}`;
  if ([file, await store.earlierFile()].some((replaced) => from === `${store.uri('')}/${replaced}`)) {
    throw new Refusal(`${from} is both the source and the result. Give --out another prefix.`);
  }
  await store.refuseForeign(file, await sideFilesOf(model));
  return { manifest: await convert(store), converted: true };
}
