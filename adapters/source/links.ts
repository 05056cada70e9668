import { readdir, realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { isUnder, notAllowed } from '../../domain/allowed-sources.js';

const READ_BY_CONVERTERS = /\.(safetensors|gguf|json|jinja|model|tiktoken|txt)$/i;

/** Refuses a source on disk that leads out of `prefixes` by a symbolic link. One that is missing is left to inspect. */
export async function refuseLinksOutside(path: string, prefixes: readonly string[]): Promise<void> {
  const resolved = (link: string): Promise<string | undefined> => realpath(link).catch(() => undefined);
  const roots = (await Promise.all(prefixes.map(resolved))).filter((root) => root !== undefined);
  const seen = new Set<string>();

  async function visit(link: string): Promise<void> {
    const target = await resolved(link);
    if (target === undefined || seen.has(target)) return;
    const isFolder = (await stat(target)).isDirectory();
    if (!isFolder && link !== path && !READ_BY_CONVERTERS.test(link)) return;
    if (!isUnder(target, roots)) throw notAllowed(`${link}, a link that leads elsewhere,`, prefixes);
    seen.add(target);
    const entries = isFolder ? await readdir(target, { withFileTypes: true }).catch(() => []) : [];
    for (const entry of entries) if (!entry.isFile()) await visit(join(link, entry.name));
  }
  await visit(path);
}
