export interface AddedToken {
  content: string;
  special?: boolean;
}

/** Checkpoints often leave their turn markers unmarked. Others that they add, such as `<think>`, are a reply's own words. */
const MARKER = /^<[|｜].*[|｜]>$|^\[\/?INST\]$|^<.*turn.*>$/;
const LONGEST = 200;
const MOST = 2000;
const NUMBER = /\d+/g;
const ZERO_WIDTH_SPACE = '\u200b';

/** For `ModelFacts`. Every number is written as 0, since the hundreds of reserved tokens differ only in that. */
export function specialTokensOf(added: AddedToken[]): string[] {
  const spellings = added
    .filter(({ content, special }) => (special || MARKER.test(content)) && content.length <= LONGEST)
    .map(({ content }) => content.replace(NUMBER, '0'))
    .filter((spelling) => [...spelling.trim()].length > 1 && spelling !== '[PAD0]');
  return [...new Set(spellings)].slice(0, MOST);
}

/** Returns a function that parts each such spelling with an invisible character, so that it is read as plain text. */
export function specialTokenEscaper(spellings: string[]): (text: string) => string {
  if (spellings.length === 0) return (text) => text;
  // It takes only the first character, so that spellings which overlap are all found.
  const opening = new RegExp(`(?=${patternOf(spellings)})[^]`, 'gu');
  // Most texts have none, and this finds that out far sooner.
  const any = new RegExp(patternOf(spellings), 'u');
  return (text) => (any.test(text) ? text.replace(opening, `$&${ZERO_WIDTH_SPACE}`) : text);
}

/** The source of a regular expression that matches any of them. */
export function patternOf(spellings: string[]): string {
  const patterns = spellings.map((each) => each.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&').replace(NUMBER, '\\d{1,9}'));
  return patterns.join('|') || '(?!)';
}
