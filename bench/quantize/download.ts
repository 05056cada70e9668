import { createWriteStream, mkdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { sourceOptionsFrom } from '../../adapters/source/index.js';

const FILES = ['config.json', 'generation_config.json', 'tokenizer.json', 'tokenizer_config.json', 'model.safetensors'];

/** Copies a public repo with one file of weights from the Hub, and returns its folder. */
export async function download(repo: string, parent: string): Promise<string> {
  const folder = join(parent, basename(repo));
  mkdirSync(folder);
  for (const file of FILES) {
    const url = `${sourceOptionsFrom(process.env).endpoint}/${repo}/resolve/main/${file}`;
    const { ok, status, body } = await fetch(url);
    if (!ok || !body) throw new Error(`${url} answered ${status}. BENCH_MODEL can name a folder instead.`);
    await pipeline(body, createWriteStream(join(folder, file)));
  }
  return folder;
}
