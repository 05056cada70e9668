import { randomUUID } from 'node:crypto';
import type { Delta, ScoredToken, TokenLogprob } from '../../../domain/inference/dialogue.js';
import { carrying } from './references.js';

export type Status = 'in_progress' | 'completed' | 'incomplete';

interface Base {
  id: string;
  status: Status;
}

interface MessageItem extends Base {
  type: 'message';
  role: 'assistant';
  content: { type: 'output_text'; text: string; annotations: []; logprobs: object[] }[];
}

/** The whole thinking is its `summary`, since some clients read no other field. */
interface ReasoningItem extends Base {
  type: 'reasoning';
  summary: { type: 'summary_text'; text: string }[];
  encrypted_content?: string;
}

interface CallItem extends Base {
  type: 'function_call';
  call_id: string;
  name: string;
  arguments: string;
}

export type OutputItem = MessageItem | ReasoningItem | CallItem;

/** Gets an event, and must read its fields at once, since the items in it go on growing. */
export type Tell = (type: string, fields: object) => void;

export function newId(prefix: string): string {
  return `${prefix}_${randomUUID().replaceAll('-', '')}`;
}

/** Builds a response's items from the pieces of a reply, and tells each step as OpenAI's events do. */
export class Output {
  readonly items: OutputItem[] = [];
  private readonly calls = new Map<number, CallItem>();

  constructor(
    private readonly tell: Tell,
    /** Whether reasoning gets an `encrypted_content`. */
    private readonly seals: boolean,
  ) {}

  add({ reasoning, text, logprobs = [], tool_call }: Delta): void {
    if (reasoning) this.think(reasoning);
    if (text || (logprobs.length > 0 && !reasoning && !tool_call)) this.say(text ?? '', logprobs);
    if (tool_call) this.call(tool_call);
  }

  /** `status` is that of the last item. */
  end(status: Status): void {
    if (this.items.length === 0) this.say('', []);
    for (const item of this.items) this.close(item, item === this.items.at(-1) ? status : 'completed');
  }

  /** A streamed item got its id before its content, so an empty last item carries them all. */
  addCarrier(): void {
    const carrier: ReasoningItem = { id: newId('rs'), type: 'reasoning', status: 'in_progress', summary: [] };
    this.close(this.open({ ...carrier, id: carrying(carrier.id, [...this.items, carrier]) }), 'completed');
  }

  private think(delta: string): void {
    let item = this.items.at(-1);
    if (item?.type !== 'reasoning') {
      item = this.open<ReasoningItem>({ id: newId('rs'), type: 'reasoning', status: 'in_progress', summary: [] });
      item.summary.push({ type: 'summary_text', text: '' });
      this.about(item, 'reasoning_summary_part.added', { part: item.summary[0] });
    }
    item.summary[0]!.text += delta;
    this.about(item, 'reasoning_summary_text.delta', { delta });
  }

  private say(delta: string, scored: TokenLogprob[]): void {
    let item = this.items.at(-1);
    if (item?.type !== 'message') {
      const id = newId('msg');
      item = this.open<MessageItem>({ id, type: 'message', status: 'in_progress', role: 'assistant', content: [] });
      item.content.push({ type: 'output_text', text: '', annotations: [], logprobs: [] });
      this.about(item, 'content_part.added', { part: item.content[0] });
    }
    const part = item.content[0]!;
    const logprobs = scored.map((token) => ({ ...withBytes(token), top_logprobs: token.top_logprobs.map(withBytes) }));
    part.text += delta;
    for (const token of logprobs) part.logprobs.push(token);
    this.about(item, 'output_text.delta', { delta, logprobs });
  }

  private call({ index, id: call_id = '', name = '', arguments: delta }: NonNullable<Delta['tool_call']>): void {
    const item =
      this.calls.get(index) ??
      this.open<CallItem>({
        id: newId('fc'),
        type: 'function_call',
        status: 'in_progress',
        call_id,
        name,
        arguments: '',
      });
    this.calls.set(index, item);
    if (!delta) return;
    item.arguments += delta;
    this.about(item, 'function_call_arguments.delta', { delta });
  }

  private open<Item extends OutputItem>(item: Item): Item {
    const last = this.items.at(-1);
    // A call stays open, since its pieces may come between another's.
    if (last && last.type !== 'function_call') this.close(last, 'completed');
    this.tell('response.output_item.added', { output_index: this.items.push(item) - 1, item });
    return item;
  }

  private close(item: OutputItem, status: Status): void {
    if (item.status !== 'in_progress') return;
    item.status = status;
    if (item.type === 'function_call') {
      this.about(item, 'function_call_arguments.done', { name: item.name, arguments: item.arguments });
    } else if (item.type === 'message') {
      const part = item.content[0]!;
      this.about(item, 'output_text.done', { text: part.text, logprobs: part.logprobs });
      this.about(item, 'content_part.done', { part });
    } else if (item.summary[0]) {
      this.about(item, 'reasoning_summary_text.done', { text: item.summary[0].text });
      this.about(item, 'reasoning_summary_part.done', { part: item.summary[0] });
      if (this.seals) item.encrypted_content = carrying(item.id, [item]);
    }
    this.tell('response.output_item.done', { output_index: this.items.lastIndexOf(item), item });
  }

  private about(item: OutputItem, event: string, fields: object): void {
    const part = { message: { content_index: 0 }, reasoning: { summary_index: 0 }, function_call: {} }[item.type];
    this.tell(`response.${event}`, {
      item_id: item.id,
      output_index: this.items.lastIndexOf(item),
      ...part,
      ...fields,
    });
  }
}

function withBytes({ token, logprob, bytes }: ScoredToken): ScoredToken {
  return { token, logprob, bytes: bytes ?? [] };
}
