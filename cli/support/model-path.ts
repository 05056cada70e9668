import { statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join, resolve } from 'node:path';

const CLEARLY_A_PATH = /^(\/|(\.{1,2}|~)(\/|$))|\.gguf$/i;
const A_URL = /:\/\/|^(www\.)?(huggingface\.co|hf\.co)\//i;

export function absolutePath(path: string, base: string): string {
  return path === '~' || path.startsWith('~/') ? join(homedir(), path.slice(1)) : resolve(base, path);
}

/**
 * Makes a model on disk absolute, as the server wants it, and leaves one on the Hub or in a bucket as it is.
 * A `remote` server has its own disk, so an absolute path that is not on this one may be there.
 */
export function resolveModel(typed: string, base: string, remote = false): { model: string; fault?: string } {
  const model = typed.trim();
  if (!model || A_URL.test(model)) return { model };

  const path = absolutePath(model, base);
  const found = kindOf(path);
  if (remote && isAbsolute(model) && (found === 'missing' || found === 'forbidden')) return { model };
  if (found === 'folder' || (found === 'file' && /\.gguf$/i.test(path))) return { model: path };
  if (found === 'file') {
    const hint = /(?<!config)\.(ya?ml|json)$/i.test(path)
      ? 'A submission file goes after -f.'
      : `For a checkpoint, give its folder: ${dirname(path)}`;
    return { model: path, fault: `${path} is not a folder or a .gguf file. ${hint}` };
  }
  if (!CLEARLY_A_PATH.test(model) && !model.endsWith('/')) return { model };
  return {
    model: path,
    fault: `${path} ${found === 'forbidden' ? 'may not be read by this user' : 'does not exist'}.`,
  };
}

export function kindOf(path: string): 'folder' | 'file' | 'forbidden' | 'missing' {
  try {
    return statSync(path).isDirectory() ? 'folder' : 'file';
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EACCES' ? 'forbidden' : 'missing';
  }
}
