import { codeOf, messageOf, Refusal } from '../../domain/support/errors.js';
import { decodeUnicode } from '../../domain/parsing/text.js';
import { chunksWithin, MAX_DOCUMENT_BYTES } from '../../domain/parsing/limits.js';
import type { Host } from './context.js';

const READ_FAULTS: Record<string, string> = {
  ENOENT: 'it does not exist.',
  EISDIR: 'it is a folder.',
  EACCES: 'this user may not read it.',
};

export function cannotRead(name: string, error: unknown): Refusal {
  return new Refusal(`Cannot read ${name}: ${READ_FAULTS[codeOf(error) ?? ''] ?? messageOf(error)}`);
}

/** The text that is piped in, trimmed. Empty on a terminal. */
export async function pipedText({ stdin }: Host): Promise<string> {
  if (stdin.isTTY) return '';
  const chunks = await chunksWithin(stdin, MAX_DOCUMENT_BYTES);
  if (!chunks) throw new Refusal('The input is larger than 1 MiB. Send less.');
  const text = decodeUnicode(Buffer.concat(chunks));
  if (text === undefined) throw new Refusal('The input is not UTF-8 or UTF-16 text. Convert it to UTF-8.');
  return text.trim();
}
