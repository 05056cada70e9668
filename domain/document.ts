import { LineCounter, parseDocument, visit } from 'yaml';
import { InvalidInput, messageOf } from './errors.js';

const MAX_DOCUMENT_BYTES = 1024 * 1024;

/** What text picks up on its way from a web page, and a parser's own words do not explain. */
const PASTED: [sign: RegExp, advice: string][] = [
  [/\u00a0/, 'it has a no-break space, which looks like a space. Type that one again.'],
  [/^```/m, 'it has a Markdown fence (```). Delete those lines.'],
];

/** Reads a YAML or JSON file's bytes, however an editor encoded them. An empty file is an empty mapping. */
export function parseDocumentBytes(bytes: Uint8Array, subject: string): unknown {
  const refuse = (...messages: string[]): InvalidInput =>
    new InvalidInput(
      subject,
      messages.map((message) => ({ key: '', message })),
    );
  if (bytes.length > MAX_DOCUMENT_BYTES)
    throw refuse('it is larger than 1 MB, so it is not a YAML or JSON file of ours');

  const text = decodeUnicode(bytes);
  if (text === undefined) throw refuse('it is not UTF-8 or UTF-16 text. Save it as UTF-8.');

  const lineCounter = new LineCounter();
  const document = parseDocument(text.replace(/\r\n?/g, '\n'), { lineCounter, prettyErrors: false, merge: true });
  if (document.errors.length > 0) {
    const pasted = PASTED.filter(([sign]) => sign.test(text)).map(([, advice]) => advice);
    const errors = document.errors.map(({ pos, message }) => `line ${lineCounter.linePos(pos[0]).line}: ${message}`);
    throw refuse(...errors, ...pasted);
  }
  // A label of 0412 or 1.10 must stay as typed. Fields that want a number take it as text too.
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value === 'number' && node.source !== String(node.value)) node.value = node.source;
    },
  });
  try {
    return (document.toJS() as unknown) ?? {};
  } catch (error) {
    throw refuse(messageOf(error));
  }
}

/** UTF-8 or UTF-16, with or without a byte-order mark. Undefined if the bytes are neither. */
export function decodeUnicode(bytes: Uint8Array): string | undefined {
  try {
    return new TextDecoder(unicodeEncodingOf(bytes), { fatal: true }).decode(bytes);
  } catch {
    return undefined;
  }
}

/** What a file that starts with these bytes is in, if it is Unicode at all. */
export function unicodeEncodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || second === 0) return 'utf-16le';
  return (first === 0xfe && second === 0xff) || first === 0 ? 'utf-16be' : 'utf-8';
}
