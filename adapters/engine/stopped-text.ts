/** A reply that comes in pieces, cut at its first stopping word. What `onText` gets adds up to what `end` returns. */
export class StoppedText {
  /** The one at which it was cut. */
  word: string | undefined;
  private said = '';
  /** May be the start of a stopping word. */
  private held = '';

  constructor(
    private readonly words: string[],
    private readonly onText?: (text: string) => void,
  ) {}

  get isStopped(): boolean {
    return this.word !== undefined;
  }

  add(piece: string): void {
    if (this.isStopped) return;
    const text = this.held + piece;
    const found = this.words.filter((word) => text.includes(word));
    this.word = found.sort((a, b) => text.indexOf(a) - text.indexOf(b))[0];
    const safe = this.word
      ? text.indexOf(this.word)
      : Math.min(text.length, ...this.words.map((word) => openingIn(text, word)));
    this.held = this.isStopped ? '' : text.slice(safe);
    this.say(text.slice(0, safe));
  }

  end(): string {
    this.say(this.held);
    this.held = '';
    return this.said;
  }

  private say(text: string): void {
    this.said += text;
    if (text) this.onText?.(text);
  }
}

/** Where the longest end of `text` that begins `word` starts. */
function openingIn(text: string, word: string): number {
  let at = text.indexOf(word[0]!, text.length - word.length);
  while (at >= 0 && !word.startsWith(text.slice(at))) at = text.indexOf(word[0]!, at + 1);
  return at < 0 ? text.length : at;
}
