import { Composer, LineCounter, visit, type Document } from 'yaml';
import { InvalidInput, messageOf } from './errors.js';
import { MAX_DOCUMENT_BYTES } from './limits.js';
import { checkAliases, tokensOf } from './yaml-limits.js';

/** Most that follow a syntax error are its echoes. */
const MAX_ERRORS_SHOWN = 5;

/** What text picks up on its way from a web page, and a parser's own words do not explain. */
const PASTED: [sign: RegExp, advice: string][] = [
  [/\u00a0/, 'it has a no-break space, which looks like a space. Type that one again.'],
  [/^```/m, 'it has a Markdown fence (```). Delete those lines.'],
  [/^[ \t]*\/\/|[,{[] +\/\/ /m, 'it has a // comment. Delete it, or begin it with #.'],
  [/[{,]\s*[“”]\w+[“”]\s*:/, 'it has curly quotes (“ ”). Type straight ones.'],
];

function invalid(subject: string, ...messages: string[]): InvalidInput {
  return new InvalidInput(
    subject,
    messages.map((message) => ({ key: '', message })),
  );
}

export function documentTooLarge(subject: string): InvalidInput {
  return invalid(subject, 'it is larger than 1 MiB, the limit for a submission or settings file.');
}

/** Reads a YAML or JSON file's bytes, however an editor encoded them. An empty file is an empty mapping. */
export function parseDocumentBytes(bytes: Uint8Array, subject: string): unknown {
  const [only = {}, ...others] = parseDocuments(bytes, subject);
  if (others.length > 0) throw invalid(subject, 'it has several YAML documents. Remove the --- between them.');
  return only;
}

/** Each document of the file that is not empty. */
export function parseDocuments(bytes: Uint8Array, subject: string): unknown[] {
  if (bytes.length > MAX_DOCUMENT_BYTES) throw documentTooLarge(subject);
  const text = decodeUnicode(bytes);
  if (text === undefined) throw invalid(subject, 'it is not UTF-8 or UTF-16 text. Save it as UTF-8.');

  const lines = new LineCounter();
  let faults: string[];
  try {
    const documents = [...new Composer({ merge: true }).compose(tokensOf(text.replace(/\r\n?/g, '\n'), lines), true)];
    const errors = documents.flatMap((document) => document.errors).slice(0, MAX_ERRORS_SHOWN);
    if (errors.length === 0) {
      checkAliases(documents);
      return documents.map(valueOf).filter((value) => value !== null);
    }
    faults = errors.map(({ pos, message }) => `line ${lines.linePos(pos[0]).line}: ${message.slice(0, 200)}`);
  } catch (error) {
    faults = [messageOf(error)];
  }
  throw invalid(subject, ...PASTED.filter(([sign]) => sign.test(text)).map(([, advice]) => advice), ...faults);
}

function valueOf(document: Document): unknown {
  // A label of 0412 or 1.10 must stay as typed. Fields that want a number take it as text too.
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value === 'number' && node.source !== String(node.value)) node.value = node.source;
    },
  });
  return document.toJS({ maxAliasCount: -1 });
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
