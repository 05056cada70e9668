import { createHash } from 'node:crypto';
import { lstat, readFile, realpath, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { OpenModel } from '../../application/checkpoint/inspect.js';
import { formatOf } from '../../application/checkpoint/recipe.js';
import { createStore, type Store } from '../../adapters/store/index.js';
import { Refusal } from '../../domain/support/errors.js';
import {
  artifactManifest,
  CONFIG_FILE,
  MANIFEST_FILE,
  MODEL_FILES,
  type ArtifactManifest,
  type ModelFile,
} from '../../domain/artifact/manifest.js';
import { sideFilesOf } from './side-files.js';

/** A store inside `out`, so that an unfinished model is never under its final name, and a second run resumes. */
const WORK_FOLDER = '.slipway-partial';

/** Converts unless `out` holds the model already. It replaces nothing but an earlier result. */
export async function writeToFolder(
  out: string,
  model: OpenModel,
  convert: (store: Store) => Promise<ArtifactManifest>,
): Promise<{ manifest: ArtifactManifest; converted: boolean }> {
  const { artifact, source } = model.inspection;
  const format = formatOf(model.recipe);
  const modelFile = MODEL_FILES[format];
  const earlier = await earlierResultIn(out, modelFile);
  if (earlier?.artifact === artifact) return { manifest: earlier, converted: false };
  const { ref } = source.base ?? source;
  if (earlier?.artifact && ref.type === 'disk') await refuseSource(join(out, earlier.file), ref.path, model);
  // It would be another checkpoint's, whose weights the new file would hide.
  if (format === 'safetensors' && earlier?.format !== format && (await statOf(out, CONFIG_FILE))) {
    throw foreign(out, CONFIG_FILE);
  }
  const wanted = [...(await sideFilesOf(model))].map(([name, bytes]) => ({ name, sha256: sha256Of(bytes) }));
  await sideFilesToWrite(out, wanted, earlier);

  const work = join(out, WORK_FOLDER);
  const store = createStore(work);
  const manifest = await convert(store).catch(async (error: unknown) => {
    if (error instanceof Refusal) await rm(work, { recursive: true, force: true }).catch(() => undefined);
    throw error;
  });
  // Again, since a conversion takes a while.
  const replaced = await earlierResultIn(out, modelFile);
  const sideFiles = await sideFilesToWrite(out, manifest.side_files, replaced);
  await rm(join(out, MANIFEST_FILE), { force: true });
  for (const { name } of replaced?.side_files ?? []) {
    const stale = !manifest.side_files.some((file) => file.name === name);
    if (stale && (await isOurs(out, name, replaced))) await rm(join(out, name));
  }
  if (replaced && replaced.file !== modelFile) await rm(join(out, replaced.file), { force: true });
  const finished = fileURLToPath(store.uri(artifact));
  for (const file of [modelFile, ...sideFiles, MANIFEST_FILE]) await rename(join(finished, file), join(out, file));
  await rm(work, { recursive: true, force: true });
  return { manifest, converted: true };
}

async function refuseSource(replaced: string, path: string, { source, recipe }: OpenModel): Promise<void> {
  const file = source.gguf ? path : join(path, recipe.type === 'copy' ? recipe.file : MODEL_FILES.safetensors);
  if ((await realpath(file).catch(() => undefined)) !== (await realpath(replaced))) return;
  throw new Refusal(`${file} is both the source and the result. Give --out another folder.`);
}

async function earlierResultIn(out: string, wanted: ModelFile): Promise<ArtifactManifest | undefined> {
  const manifest = await readFile(join(out, MANIFEST_FILE), 'utf8')
    .then((text) => artifactManifest.parse(JSON.parse(text)))
    .catch(() => undefined);
  if (!manifest && (await statOf(out, MANIFEST_FILE))) throw foreign(out, MANIFEST_FILE);
  if (manifest?.file !== wanted && (await statOf(out, wanted))) throw foreign(out, wanted);
  const modelFile = manifest && (await statOf(out, manifest.file));
  if (modelFile && modelFile.size !== manifest.size) throw foreign(out, manifest.file);
  // Without its model it is of no artifact, and still says which side files are ours.
  return manifest && (modelFile ? manifest : { ...manifest, artifact: '' });
}

/** A file that has the right bytes already is left alone, whoever wrote it. */
async function sideFilesToWrite(
  out: string,
  files: { name: string; sha256: string }[],
  earlier: ArtifactManifest | undefined,
): Promise<string[]> {
  const names: string[] = [];
  for (const { name, sha256 } of files) {
    if ((await hashOf(out, name)) === sha256) continue;
    if ((await statOf(out, name)) && !(await isOurs(out, name, earlier))) throw foreign(out, name);
    names.push(name);
  }
  return names;
}

/** In a checkpoint's own folder, a tokenizer that a manifest lists is still the checkpoint's. */
async function isOurs(out: string, name: string, earlier: ArtifactManifest | undefined): Promise<boolean> {
  const inCheckpoint = earlier?.format !== 'safetensors' && (await statOf(out, CONFIG_FILE));
  if (name.includes('/') || (name.startsWith('tokenizer') && inCheckpoint)) return false;
  const listed = earlier?.side_files.find((file) => file.name === name);
  return listed !== undefined && listed.sha256 === (await hashOf(out, name));
}

function statOf(out: string, name: string): Promise<{ size: number } | undefined> {
  return lstat(join(out, name)).catch(() => undefined);
}

function hashOf(out: string, name: string): Promise<string | undefined> {
  return readFile(join(out, name)).then(sha256Of, () => undefined);
}

function sha256Of(bytes: Uint8Array): string {
  return createHash('sha256').update(bytes).digest('hex');
}

function foreign(out: string, name: string): Refusal {
  return new Refusal(
    `${join(out, name)} exists, and is not as Slipway wrote it. Move it, or give --out another folder.`,
  );
}
