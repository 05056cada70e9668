/** A reply that comes in pieces, cut at its first stopping word. What `onText` gets adds up to what `end` returns. */
export class StoppedText {
  isStopped = false;
  private said = '';
  /** May be the start of a stopping word. */
  private held = '';

  constructor(
    private readonly words: string[],
    private readonly onText?: (text: string) => void,
  ) {}

  add(piece: string): void {
    if (this.isStopped) return;
    const text = this.held + piece;
    const found = this.words.map((word) => text.indexOf(word)).filter((at) => at >= 0);
    this.isStopped = found.length > 0;
    const safe = Math.min(text.length, ...(this.isStopped ? found : this.words.map((word) => openingIn(text, word))));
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
