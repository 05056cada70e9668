// Answers as `vllm serve FOLDER …` does, with the folder's own tokenizer and no model: it echoes a prompt's last tokens,
// and scores a prompt by its length. It is written from vLLM's source, and proves nothing about vLLM itself.
import { readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { Tokenizer } from '@huggingface/tokenizers';

const [, folder, ...args] = process.argv.slice(2);
const flag = (name) => args[args.indexOf(name) + 1];
const read = (file) => JSON.parse(readFileSync(join(folder, file), 'utf8'));
const tokenizer = new Tokenizer(read('tokenizer.json'), read('tokenizer_config.json'));
const labels = Object.keys(read('config.json').id2label ?? {});
statSync(join(folder, 'model.safetensors'));

const fits = (tokens) => tokens <= Number(flag('--max-model-len'));
const tooLong = [400, { error: { message: "This model's maximum context length is exceeded" } }];

function complete({ prompt, max_tokens = 16, stream }) {
  if (!fits(prompt.length + max_tokens)) return tooLong;
  const choices = [{ index: 0, text: tokenizer.decode(prompt.slice(-max_tokens)), finish_reason: 'length' }];
  const usage = { prompt_tokens: prompt.length, completion_tokens: max_tokens };
  if (!stream) return [200, { choices, usage }];
  const events = [JSON.stringify({ choices }), JSON.stringify({ choices: [], usage }), '[DONE]'];
  return [200, events.map((data) => `data: ${data}\n\n`).join('')];
}

function classify({ input, use_activation = true }) {
  if (!input.every(({ length }) => fits(length))) return tooLong;
  const probs = ({ length }) => labels.map((label) => (use_activation ? 0.5 : Number(label) - length));
  return [200, { data: input.map((prompt, index) => ({ index, probs: probs(prompt) })) }];
}

const routes = {
  '/health': () => [200, ''],
  '/tokenize': ({ prompt, add_special_tokens = true }) => [
    200,
    { tokens: tokenizer.encode(prompt, { add_special_tokens }).ids },
  ],
  ...(flag('--runner') === 'pooling' ? { '/classify': classify } : { '/v1/completions': complete }),
};

createServer(async (request, response) => {
  const body = request.method === 'POST' ? await json(request) : {};
  const isRefused =
    request.url.startsWith('/v1') && request.headers.authorization !== `Bearer ${process.env.VLLM_API_KEY}`;
  const [status, reply] = isRefused ? [401, { error: 'Unauthorized' }] : (routes[request.url]?.(body) ?? [404, {}]);
  response.writeHead(status).end(typeof reply === 'string' ? reply : JSON.stringify(reply));
}).listen(args.includes('--uds') ? { path: flag('--uds') } : { port: Number(flag('--port')), host: flag('--host') });
