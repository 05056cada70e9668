import { Agent, request, type IncomingMessage } from 'node:http';
import { parseJson } from '../../domain/parsing/json.js';
import { REPLY_TOKENS, TOKEN } from './reply.js';

/** Something that serves OpenAI's protocol. */
export interface Target {
  url: string;
  api_key: string;
  model: string;
}

interface ChatCompletion {
  choices?: { message?: { content?: string } }[];
  usage?: { completion_tokens?: number };
}

let asked = 0;

/** No two requests share a message, so no cache can answer for one. */
function freshMessages(): { role: string; content: string }[] {
  const day = `Day ${++asked}.`;
  return [
    ['system', 'Ines is a ferry pilot, dry and patient. She and Bram are talking in a harbour cafe.'],
    ['user', 'I have just taken up reading tide tables. Where should a beginner start?'],
    ['assistant', 'Start smaller than you think you need to, and write down what happened each time.'],
    ['user', 'My neighbour says that it is a waste of a weekend. What would you tell her?'],
  ].map(([role = '', text]) => ({ role, content: `${day} ${text}` }));
}

/** It uses `node:http`, because `fetch` would take more of the processor than what it measures. */
export class ChatClient {
  private readonly agent = new Agent({ keepAlive: true });

  constructor(private readonly target: Target) {}

  /** Resolves once the headers are in. */
  post(options: { max_tokens: number; stream?: boolean }): Promise<IncomingMessage> {
    const { url, api_key, model } = this.target;
    const headers = { authorization: `Bearer ${api_key}`, 'content-type': 'application/json' };
    return new Promise((resolve, reject) => {
      request(`${url}/v1/chat/completions`, { method: 'POST', agent: this.agent, headers }, resolve)
        .on('error', reject)
        .end(JSON.stringify({ model, messages: freshMessages(), ...options }));
    });
  }

  /** Throws unless the engine's whole reply comes back. */
  async ask(): Promise<void> {
    const response = await this.post({ max_tokens: REPLY_TOKENS });
    let text = '';
    await new Promise((resolve, reject) => {
      response.setEncoding('utf8').on('data', (piece: string) => (text += piece));
      response.on('end', resolve).on('error', reject);
    });
    const { choices, usage } = (parseJson(text) ?? {}) as ChatCompletion;
    const whole = isWhole(choices?.[0]?.message?.content ?? '', REPLY_TOKENS);
    if (response.statusCode !== 200 || !whole || usage?.completion_tokens !== REPLY_TOKENS)
      throw new Error(`${this.target.url} answered ${response.statusCode}: ${text.slice(0, 500)}`);
  }

  close(): void {
    this.agent.destroy();
  }
}

/** A gateway may trim the space that a reply starts with. */
export function isWhole(content: string, tokens: number): boolean {
  return content.trimStart() === TOKEN.repeat(tokens).trimStart();
}
