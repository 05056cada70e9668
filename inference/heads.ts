import { createHash } from 'node:crypto';
import type { Store } from '../adapters/store/store.js';
import { Refusal } from '../domain/support/errors.js';
import { HEAD_FILE } from '../domain/artifact/manifest.js';
import { compileHead, scoringHead } from '../domain/artifact/scoring-head.js';

type Head = ReturnType<typeof compileHead>;

const HEADS_KEPT = 32;
/** By artifact, whose content never changes. The one used longest ago comes first. */
const heads = new Map<string, Head>();

export async function headOf(store: Store, artifact: string): Promise<Head> {
  const head = heads.get(artifact) ?? (await load(store, artifact));
  heads.delete(artifact);
  heads.set(artifact, head);
  const [oldest] = heads.keys();
  if (heads.size > HEADS_KEPT && oldest) heads.delete(oldest);
  return head;
}

async function load(store: Store, artifact: string): Promise<Head> {
  const [bytes, manifest] = await Promise.all([store.getFile(artifact, HEAD_FILE), store.manifest(artifact)]);
  const listed = manifest?.side_files.find(({ name }) => name === HEAD_FILE);
  if (!bytes || createHash('sha256').update(bytes).digest('hex') !== listed?.sha256) {
    throw new Refusal(
      `${store.uri(artifact)}/${HEAD_FILE} is missing or damaged. Tear the model down and resubmit it.`,
    );
  }
  return compileHead(scoringHead.parse(JSON.parse(bytes.toString())));
}
