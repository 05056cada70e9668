import { readdir, realpath } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import { Refusal } from '../../domain/support/errors.js';

/** These are read as weights before they are sent, so they can be no other file. */
const WEIGHTS = /\.(safetensors|gguf)$/i;
const MODEL_FILE = /\.safetensors$|^tokenizer(_config)?\.json$/;
/** As the Hub's cache, DVC and git-annex name their files. */
const CONTENT_HASH = /[0-9a-f]{30}/;

/** A cloned repo can hold a link named `vocab.txt` to a private key. A link must lead to another model's file. */
export async function refuseStrayLink(path: string): Promise<void> {
  if (WEIGHTS.test(path)) return;
  const [target, folder] = await Promise.all([realpath(path), realpath(dirname(path))]);
  if (dirname(target) === folder || CONTENT_HASH.test(basename(target))) return;
  const beside = basename(target) === basename(path) ? await readdir(dirname(target)) : [];
  if (beside.some((name) => MODEL_FILE.test(name))) return;
  throw new Refusal(
    `${path} is a link to ${target}, which is not in a model's folder, so nothing was sent. ` +
      'If it belongs to the model, put a copy in place of the link.',
  );
}
