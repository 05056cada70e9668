import { isAlias, isCollection, isNode, isPair, Lexer, Parser, type CST, type Document, type LineCounter } from 'yaml';
import { Refusal } from '../support/errors.js';
import { MAX_DEPTH, MIB, TOO_DEEP } from './limits.js';

/** The library compares each key with all before it, and searches all aliases for each one's anchor. */
const MAX_ENTRIES = 2000;
const MAX_ALIASES = 5000;
const MAX_WRITTEN_OUT = 4 * MIB;

/** The parser's tokens. It stops at the first limit passed, where the library alone would take minutes. */
export function* tokensOf(text: string, lines: LineCounter): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  const refusal = (message: string): Refusal => new Refusal(`line ${lines.linePos(parser.offset).line}: ${message}`);
  let aliases = 0;
  let documents = 0;
  lines.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      if (token.type === 'document' && ++documents > MAX_ENTRIES)
        throw refusal(`it has over ${MAX_ENTRIES} documents. Split it.`);
      yield token;
      // Text that is not YAML gives an error for each word.
      if (token.type === 'error') return;
    }
    // The stack also holds the document and a scalar. `checkAliases` counts exactly.
    if (parser.stack.length > MAX_DEPTH + 2) throw refusal(TOO_DEEP);
    const open = parser.stack.at(-1);
    // A comment or a comma at the end begins one more.
    if (open && 'items' in open && open.items.length > MAX_ENTRIES + 1)
      throw refusal(`a list or mapping has over ${MAX_ENTRIES} entries. Split it.`);
    if (lexeme.startsWith('*') && ++aliases > MAX_ALIASES) throw refusal(`it has over ${MAX_ALIASES} aliases.`);
  }
  yield* parser.end();
}

interface Extent {
  /** The characters that its aliases stand for. */
  added: number;
  depth: number;
}

/** Measures the documents as if each alias were written out. Counting uses would refuse a batch that shares its defaults. */
export function checkAliases(documents: Document[]): void {
  /** Undefined while the anchor's own value is being measured. */
  const anchors = new Map<string, Extent | undefined>();

  function measure(node: unknown): Extent {
    if (isAlias(node)) {
      const target = anchors.get(node.source);
      if (target) return target;
      const why = anchors.has(node.source) ? 'is inside its own anchor' : 'has no anchor before it';
      throw new Refusal(`the alias *${node.source.slice(0, 60)} ${why}. If it is text, put it in quotes.`);
    }
    const anchor = isNode(node) ? node.anchor : undefined;
    if (anchor) anchors.set(anchor, undefined);
    const parts = (isPair(node) ? [node.key, node.value] : isCollection(node) ? node.items : []).map(measure);
    const added = parts.reduce((sum, part) => sum + part.added, 0);
    const depth = Math.max(0, ...parts.map((part) => part.depth)) + Number(isCollection(node));
    if (depth > MAX_DEPTH) throw new Refusal(TOO_DEEP);
    const [start = 0, end = 0] = (isNode(node) && node.range) || [];
    if (anchor) anchors.set(anchor, { added: added + end - start, depth });
    return { added, depth };
  }

  let added = 0;
  for (const { contents } of documents) {
    anchors.clear();
    added += measure(contents).added;
    if (added > MAX_WRITTEN_OUT) throw new Refusal('its aliases stand for more than 4 MiB of text. Use fewer.');
  }
}
