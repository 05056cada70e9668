import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer, type Server, type ServerResponse } from 'node:http';
import { join } from 'node:path';
import { ensureTools } from '../adapters/tools/index.js';
import { TOKEN, TRICKLE_MS, TRICKLED_TOKENS } from './gateway/reply.js';

interface Native {
  prompt: number[];
  n_predict: number;
  stream?: boolean;
}

interface Chat {
  model: string;
  messages: { content: string }[];
  max_tokens: number;
}

const CHARACTERS_PER_TOKEN = 4;

function send(response: ServerResponse, document: object): void {
  response.setHeader('content-type', 'application/json').end(JSON.stringify(document));
}

/** The ids have as many digits as a real vocabulary's. */
function tokenize({ content }: { content: string }, response: ServerResponse): void {
  const tokens: number[] = [];
  for (let at = 0; at < content.length; at += CHARACTERS_PER_TOKEN) tokens.push((content.charCodeAt(at) * 251) % 32e3);
  send(response, { tokens });
}

function complete({ prompt, n_predict, stream }: Native, response: ServerResponse): void {
  const counts = { index: 0, tokens_evaluated: prompt.length, tokens_predicted: n_predict };
  const end = { ...counts, stop: true, stop_type: 'limit', timings: { prompt_n: prompt.length } };
  if (!stream) return send(response, { ...end, content: TOKEN.repeat(n_predict) });

  const event = (document: object): string => `data: ${JSON.stringify(document)}\n\n`;
  const token = event({ ...counts, content: TOKEN, tokens: [1], stop: false });
  const last = event({ ...end, content: '' });
  response.setHeader('content-type', 'text/event-stream');
  if (n_predict !== TRICKLED_TOKENS) return void response.end(token.repeat(n_predict) + last);

  let written = 0;
  const timer = setInterval(() => {
    if (written++ < n_predict) return void response.write(token);
    clearInterval(timer);
    response.end(last);
  }, TRICKLE_MS);
  response.on('close', () => clearInterval(timer));
}

function chat({ model, messages, max_tokens }: Chat, response: ServerResponse): void {
  const prompt_tokens = Math.ceil(messages.map(({ content }) => content).join('').length / CHARACTERS_PER_TOKEN);
  const message = { role: 'assistant', content: TOKEN.repeat(max_tokens) };
  send(response, {
    id: 'chatcmpl-stand-in',
    object: 'chat.completion',
    created: Math.floor(Date.now() / 1000),
    model,
    choices: [{ index: 0, message, finish_reason: 'length' }],
    usage: { prompt_tokens, completion_tokens: max_tokens, total_tokens: prompt_tokens + max_tokens },
  });
}

const ROUTES: Record<string, (body: never, response: ServerResponse) => void> = {
  '/tokenize': tokenize,
  '/completion': complete,
  '/v1/chat/completions': chat,
};

/** Speaks llama-server's protocol, and does no work. */
export function createStandIn(): Server {
  // Connections outlast the other contenders' turns, so that nobody is charged for opening them again.
  return createServer({ keepAliveTimeout: 120_000 }, (request, response) => {
    if (request.url === '/health') return send(response, { status: 'ok' });
    const route = ROUTES[request.url ?? ''];
    if (!route) return void response.writeHead(404).end();
    let body = '';
    request.setEncoding('utf8').on('data', (text: string) => (body += text));
    request.on('end', () => route(JSON.parse(body) as never, response));
  });
}

/** Returns a folder for PATH, whose `llama-server` is the real one until it is asked to serve. It then runs `script`. */
export async function writeShim(scratch: string, script: string): Promise<string> {
  const { llama_server } = await ensureTools(['llama.cpp'], { onLine: console.error });
  const folder = join(scratch, 'bin');
  mkdirSync(folder);
  const text = `#!/bin/sh\n[ "$1" = --model ] || exec ${quoted(llama_server)} "$@"\n${script}\n`;
  writeFileSync(join(folder, 'llama-server'), text, { mode: 0o755 });
  return folder;
}

export function quoted(word: string): string {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}
