import { createHash } from 'node:crypto';
import type { HubSource } from '../../adapters/source/hub.js';
import type { Source } from '../../adapters/source/source.js';
import type { CopiedFile } from '../../domain/checkpoint/gguf-pieces.js';
import { Refusal } from '../../domain/support/errors.js';

type Check = (position: number, bytes: Uint8Array) => void;

/**
 * The source, with the read that ends one of `files` failing unless the whole has the Hub's SHA-256. A resumed copy skips
 * what it has stored, and so a file that it had begun goes unchecked.
 */
export async function checkedSource(
  source: Source & Partial<Pick<HubSource, 'sha256Of'>>,
  files: CopiedFile[],
): Promise<Source> {
  const checks = new Map<string, Check>();
  for (const each of files) {
    const sha256 = await source.sha256Of?.(each.file);
    if (sha256) checks.set(each.file, checkOf(each, sha256));
  }
  return {
    label: source.label,
    list: (folder) => source.list(folder),
    pin: (names) => source.pin(names),
    close: () => source.close(),
    open: async (name, expect) => {
      const reader = await source.open(name, expect);
      const check = checks.get(name);
      if (!reader || !check) return reader;
      const read = async (position: number, into: Uint8Array): Promise<number> => {
        const length = await reader.read(position, into);
        check(position, into.subarray(0, length));
        return length;
      };
      return { size: reader.size, read, close: () => reader.close() };
    },
  };
}

function checkOf({ file, size, header }: CopiedFile, sha256: string): Check {
  const hash = createHash('sha256');
  let hashed = 0;
  const check: Check = (position, bytes) => {
    if (position !== hashed || bytes.length === 0) return;
    hash.update(bytes);
    hashed += bytes.length;
    if (hashed === size && hash.digest('hex') !== sha256) {
      throw new Refusal(`${file} does not match the SHA-256 that the Hub gives for it. Submit it again.`);
    }
  };
  // A piece's header has been read already, and the copy's own is made from those very bytes.
  check(0, header);
  return check;
}
