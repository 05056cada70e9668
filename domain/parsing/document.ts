import { Composer, LineCounter, visit, type Document } from 'yaml';
import { InvalidInput, messageOf, Refusal } from '../support/errors.js';
import { MAX_DOCUMENT_BYTES } from './limits.js';
import { decodeUnicode } from './text.js';
import { checkAliases, tokensOf } from './yaml-limits.js';

/** Most that follow a syntax error are its echoes. */
const MAX_ERRORS_SHOWN = 5;

const FALSE_SPACE = '[\\u00a0\\u2000-\\u200a\\u202f\\u3000]';
const RETYPE = 'a no-break space or its like, which only looks like a space. Type that one again.';
/** Where YAML needs a space, one of those is no error: it becomes part of a key or a value. */
const MISREAD = new RegExp(`^(?:[a-z_]+:|-)?${FALSE_SPACE}|${FALSE_SPACE}(?:$|#)|\\s${FALSE_SPACE}|${FALSE_SPACE}{2}`);
const TAB_INDENT = 'it is indented with a tab, which YAML forbids. Indent it with spaces.';

/** What text picks up on its way from a web page, and a parser's own words do not explain. */
const PASTED: [sign: RegExp, advice: string][] = [
  [new RegExp(FALSE_SPACE), `it has ${RETYPE}`],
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

  const plain = text.replace(/\r\n?/g, '\n');
  const lines = new LineCounter();
  let faults: string[];
  try {
    const documents = [...new Composer({ merge: true }).compose(tokensOf(plain, lines), true)];
    const errors = documents.flatMap((document) => document.errors).slice(0, MAX_ERRORS_SHOWN);
    if (errors.length === 0) {
      checkAliases(documents);
      for (const document of documents) refuseFalseSpaces(document, lines);
      return documents.map(valueOf).filter((value) => value !== null);
    }
    faults = errors.map(({ pos, code, message }) => {
      const { line } = lines.linePos(pos[0]);
      const isTab =
        code === 'TAB_AS_INDENT' || (!/^\s*[{[]/.test(text) && /^ *\t/.test(plain.slice(lines.lineStarts[line - 1])));
      return `line ${line}: ${isTab ? TAB_INDENT : message.slice(0, 200)}`;
    });
  } catch (error) {
    faults = [messageOf(error)];
  }
  const advice = PASTED.filter(([sign]) => sign.test(text)).map(([, said]) => said);
  throw invalid(subject, ...advice.filter((said) => !faults[0]!.endsWith(said)), ...new Set(faults));
}

function refuseFalseSpaces(document: Document, lines: LineCounter): void {
  visit(document, {
    Scalar(_, { type, source = '', range }) {
      if (type !== 'PLAIN' || !MISREAD.test(source)) return;
      throw new Refusal(`line ${lines.linePos(range![0]).line}: it has ${RETYPE}`);
    },
  });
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
