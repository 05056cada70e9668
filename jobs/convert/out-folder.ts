import { createHash } from 'node:crypto';
import { lstat, readFile, realpath, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { OpenModel } from '../../adapters/source/inspect.js';
import { createStore, type Store } from '../../adapters/store/index.js';
import { Refusal } from '../../domain/errors.js';
import { artifactManifest, MANIFEST_FILE, MODEL_FILE, type ArtifactManifest } from '../../domain/manifest.js';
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
  const earlier = await earlierResultIn(out);
  if (earlier?.artifact === artifact) return { manifest: earlier, converted: false };
  if (earlier?.artifact && source.ref.type === 'disk' && model.recipe.type === 'copy') {
    const file = model.source.gguf ? source.ref.path : join(source.ref.path, model.recipe.file);
    if ((await realpath(file)) === (await realpath(join(out, MODEL_FILE)))) {
      throw new Refusal(`${file} is both the source and the result. Give --out another folder.`);
    }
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
  const replaced = await earlierResultIn(out);
  const sideFiles = await sideFilesToWrite(out, manifest.side_files, replaced);
  await rm(join(out, MANIFEST_FILE), { force: true });
  for (const { name } of replaced?.side_files ?? []) {
    const stale = !manifest.side_files.some((file) => file.name === name);
    if (stale && (await isOurs(out, name, replaced))) await rm(join(out, name));
  }
  const finished = fileURLToPath(store.uri(artifact));
  for (const file of [MODEL_FILE, ...sideFiles, MANIFEST_FILE]) await rename(join(finished, file), join(out, file));
  await rm(work, { recursive: true, force: true });
  return { manifest, converted: true };
}

async function earlierResultIn(out: string): Promise<ArtifactManifest | undefined> {
  const [modelFile, manifestFile] = await Promise.all([statOf(out, MODEL_FILE), statOf(out, MANIFEST_FILE)]);
  const manifest = await readFile(join(out, MANIFEST_FILE), 'utf8')
    .then((text) => artifactManifest.parse(JSON.parse(text)))
    .catch(() => undefined);
  if (manifestFile && !manifest) throw foreign(out, MANIFEST_FILE);
  if (modelFile && modelFile.size !== manifest?.size) throw foreign(out, MODEL_FILE);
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
  if (name.includes('/') || (name.startsWith('tokenizer') && (await statOf(out, 'config.json')))) return false;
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
