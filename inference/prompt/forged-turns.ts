const LINE_BREAK = /[\n\r\v\f\u0085\u2028\u2029]/;
/** With all the blank or invisible characters after it. */
const LINE_START = new RegExp(`${LINE_BREAK.source}[\\s\\u0085\\p{Cf}]*`, 'gu');
const SPACE = '[\\t\\p{Zs}\\p{Cf}]';
const BLANK = `${SPACE}{0,8}`;
const MAY_BE_BLANK = new RegExp(`${SPACE}+|(?<!${SPACE})(?=:$)`, 'gu');
const LINE_END = `(?=${BLANK}(?:${LINE_BREAK.source}|$))`;
/** Less is anybody's punctuation. */
const SHORTEST = { opening: 2, within: 3 };
/** A submitter writes the formatter, and every message is searched for each. */
const MOST = { marks: 64, characters: 250 };

/** A name opens a line, so it must not hold another. */
export function oneLine(name: string): string {
  return name.replace(LINE_START, ' ');
}

/**
 * Returns a function that keeps a message from spelling the plain text which a formatter puts between turns, such as
 * `Bot:`. `gaps` are that text, with a line break before one that starts the input.
 */
export function turnGuardOf(gaps: string[]): (message: string) => string {
  const opening = new Set<string>();
  const within = new Set<string>();
  let opensLine = false;
  for (const gap of gaps) {
    const lines = gap.split('\n');
    for (const [index, line] of lines.entries()) {
      const mark = line.trim().slice(0, MOST.characters);
      if (index === 0 && mark.length >= SHORTEST.within) within.add(escaped(mark));
      // A line of its own, such as `####`, is not the start of a heading. A label is one wherever its line ends.
      const isAlone = index < lines.length - 1 && !mark.endsWith(':');
      if (index > 0 && mark.length >= SHORTEST.opening)
        opening.add(escaped(mark).replace(MAY_BE_BLANK, BLANK) + (isAlone ? LINE_END : ''));
    }
    opensLine ||= gap.endsWith('\n');
  }
  const either = (patterns: Set<string>): string => [...patterns].slice(0, MOST.marks).join('|') || '(?!)';
  /** Each takes a millisecond to make, and most messages are one line. */
  const opens: { iuy?: RegExp; uy?: RegExp } = {};
  const inside = new RegExp(`(?=${either(within)})[^]`, 'gu');
  const opensAt = (text: string, at: number): boolean => {
    // Indented and in another case, it is a key of some settings, such as `user:`.
    const flags = /[ \t]/.test(text[at - 1] ?? '') ? 'uy' : 'iuy';
    const pattern = (opens[flags] ??= new RegExp(either(opening), flags));
    pattern.lastIndex = at;
    return pattern.test(text);
  };

  return (message) => {
    // Joined to the line before, it is plainly part of the same turn.
    const joined = message.replace(LINE_START, (blank, at: number) =>
      opensAt(message, at + blank.length) ? ' ' : blank,
    );
    const start = opensLine ? joined.search(/[^\s\p{Cf}]/u) : -1;
    const quoted = start >= 0 && opensAt(joined, start) ? `> ${joined.slice(start)}` : joined;
    return within.size === 0 ? quoted : quoted.replace(inside, '$&\u200b');
  };
}

function escaped(mark: string): string {
  return mark.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&');
}
