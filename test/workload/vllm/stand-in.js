// Answers as `vllm serve FOLDER …` does, with the folder's own tokenizer and no model: it echoes a prompt's last tokens,
// and scores a prompt by its length. `npm run test:vllm` holds its answers to those of the real one.
import { readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { Tokenizer } from '@huggingface/tokenizers';

const [, folder, ...args] = process.argv.slice(2);
const flag = (name) => args[args.indexOf(name) + 1];
const read = (file) => JSON.parse(readFileSync(join(folder, file), 'utf8'));
const tokenizer = new Tokenizer(read('tokenizer.json'), read('tokenizer_config.json'));
const labels = Object.values(read('config.json').id2label ?? {});
statSync(join(folder, 'model.safetensors'));

const context = Number(flag('--max-model-len'));
const version = '0.32.0';
const head = (object) => ({ id: 'stand-in', object, created: 0, model: flag('--served-model-name') });
const usageOf = (read, written) => ({ prompt_tokens: read, completion_tokens: written, total_tokens: read + written });

function tooLong({ length }) {
  const count = length === context + 1 ? `at least ${length}` : length;
  const message =
    `This model's maximum context length is ${context} tokens. However, your prompt contains ${count} input tokens, ` +
    'which exceeds this limit.';
  return [400, { error: { message, type: 'BadRequestError', param: 'input_tokens', code: 400 } }];
}

function complete({ prompt, max_tokens = 16, n = 1, return_token_ids, stream, stream_options }) {
  if (prompt.length > context) return tooLong(prompt);
  // A reply that would not fit is cut short, and not refused.
  const written = Math.min(max_tokens, context - prompt.length);
  const ids = Array.from({ length: written }, (_, at) => prompt.at((at - written) % prompt.length));
  const choice = {
    text: tokenizer.decode(ids),
    finish_reason: 'length',
    ...(return_token_ids && { token_ids: ids, prompt_token_ids: prompt }),
  };
  const choices = Array.from({ length: n }, (_, index) => ({ index, ...choice }));
  const usage = { ...usageOf(prompt.length, n * written), prompt_tokens_details: { cached_tokens: 0 } };
  const first = { ...head('text_completion'), choices };
  const last = { ...first, usage, system_fingerprint: `vllm-${version}` };
  if (!stream) return [200, last];
  const events = [first, ...(stream_options?.include_usage ? [{ ...last, choices: [] }] : [])];
  return [200, [...events.map((event) => JSON.stringify(event)), '[DONE]'].map((data) => `data: ${data}\n\n`).join('')];
}

function classify({ input, use_activation = true }) {
  const long = input.find(({ length }) => length > context);
  if (long) return tooLong(long);
  const data = input.map(({ length }, index) => {
    const probs = labels.map((_, label) => (use_activation ? 0.5 : label - length));
    return { index, label: labels.at(-1), probs, num_classes: labels.length };
  });
  return [200, { ...head('list'), data, usage: usageOf(input.flat().length, 0) }];
}

function tokenize({ prompt, add_special_tokens = true }) {
  const tokens = tokenizer.encode(prompt, { add_special_tokens }).ids;
  return [200, { count: tokens.length, max_model_len: context, tokens }];
}

const routes = {
  '/health': () => [200, ''],
  '/version': () => [200, { version }],
  '/tokenize': tokenize,
  '/detokenize': ({ tokens }) => [200, { prompt: tokenizer.decode(tokens) }],
  ...(flag('--runner') === 'pooling' ? { '/classify': classify } : { '/v1/completions': complete }),
};

createServer(async (request, response) => {
  const body = request.method === 'POST' ? await json(request) : {};
  const isRefused =
    request.url.startsWith('/v1') && request.headers.authorization !== `Bearer ${process.env.VLLM_API_KEY}`;
  const [status, reply] = isRefused
    ? [401, { error: 'Unauthorized' }]
    : (routes[request.url]?.(body) ?? [404, { detail: 'Not Found' }]);
  response.writeHead(status).end(typeof reply === 'string' ? reply : JSON.stringify(reply));
}).listen(args.includes('--uds') ? { path: flag('--uds') } : { port: Number(flag('--port')), host: flag('--host') });
