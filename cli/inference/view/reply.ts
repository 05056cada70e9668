import type { Writable } from 'node:stream';
import type { ChatReply } from '../../../client/api.js';
import { cutsIn } from '../../../domain/inference/lengths.js';
import { counted, oneLine, printable, table } from '../../support/view/text.js';

export const EMPTY_REPLY = 'The model wrote an empty reply.';

export interface DetailFlags {
  showInput?: boolean;
  candidates?: boolean;
}

/** Prints a reply as it comes, with no blank space before or after it. */
export class ReplyPrinter {
  private hasBegun = false;
  private heldBack = '';

  constructor(
    private readonly stream: Writable,
    private readonly lead = '',
  ) {}

  write(piece: string): void {
    const text = this.hasBegun ? this.heldBack + piece : piece.trimStart();
    const shown = text.trimEnd();
    this.heldBack = text.slice(shown.length);
    if (!shown) return;
    this.stream.write((this.hasBegun ? '' : this.lead) + printable(shown));
    this.hasBegun = true;
  }

  end(): void {
    if (this.hasBegun) this.stream.write('\n');
    this.hasBegun = false;
    this.heldBack = '';
  }
}

export function replyDetails(reply: ChatReply, { showInput }: DetailFlags): string {
  const size = `${counted(reply.input_tokens, 'token')}${reply.truncated ? ', cut to fit' : ''}`;
  const input = showInput ? [`--- model input (${size})`, reply.model_input] : [];
  const rows = reply.candidates?.map(({ score, model_output }) => [score?.toFixed(4) ?? '-', oneLine(model_output)]);
  const lines = [...input, ...(rows ? ['--- candidates, best first', table(rows)] : [])];
  return [...cutsIn(reply), ...lines, ...(lines.length > 0 ? ['---'] : [])].join('\n');
}
