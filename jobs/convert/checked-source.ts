import { createHash } from 'node:crypto';
import type { HubSource } from '../../adapters/source/hub.js';
import type { Source } from '../../adapters/source/source.js';
import { Refusal } from '../../domain/support/errors.js';

/**
 * The source, with the read that ends `file` failing unless the whole has the Hub's SHA-256. A resumed copy skips what it
 * has stored, and so goes unchecked.
 */
export async function checkedSource(
  source: Source & Partial<Pick<HubSource, 'sha256Of'>>,
  { file, size }: { file: string; size: number },
): Promise<Source> {
  const sha256 = await source.sha256Of?.(file);
  if (!sha256) return source;
  const hash = createHash('sha256');
  let hashed = 0;
  const note = (position: number, bytes: Uint8Array): void => {
    if (position !== hashed || bytes.length === 0) return;
    hash.update(bytes);
    hashed += bytes.length;
    if (hashed === size && hash.digest('hex') !== sha256) {
      throw new Refusal(`${file} does not match the SHA-256 that the Hub gives for it. Submit it again.`);
    }
  };
  return {
    label: source.label,
    list: () => source.list(),
    pin: (files) => source.pin(files),
    close: () => source.close(),
    open: async (name, expect) => {
      const reader = await source.open(name, expect);
      if (!reader || name !== file) return reader;
      const read = async (position: number, into: Uint8Array): Promise<number> => {
        const length = await reader.read(position, into);
        note(position, into.subarray(0, length));
        return length;
      };
      return { size: reader.size, read, close: () => reader.close() };
    },
  };
}
