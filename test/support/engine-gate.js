// Stands between Slipway and a real llama-server, so that a test can hold, slow or break it at an exact point.
// Usage: engine-gate.js CONTROL_FOLDER LLAMA_SERVER ARGS…   The rules are in CONTROL_FOLDER/rules.json.
import { Buffer } from 'node:buffer';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const [control, program, ...args] = process.argv.slice(2);
const id = args[args.indexOf('--alias') + 1];
const rules = () => {
  const all = JSON.parse(readFileSync(join(control, 'rules.json'), 'utf8'));
  return id.endsWith('-profile') ? (all.profiler ?? {}) : all;
};
const note = (entry) => appendFileSync(join(control, `${id}.jsonl`), `${JSON.stringify(entry)}\n`);

note({ type: 'start' });
while (rules().holdStart) await sleep(10);
args.push(...(rules().args ?? []));
if ([true, id].includes(rules().missingModel)) args[args.indexOf('--model') + 1] += '.missing';

const spare = createServer().listen(0, '127.0.0.1');
await once(spare, 'listening');
const enginePort = spare.address().port;
await once(spare.close(), 'close');
const [port] = args.splice(args.indexOf('--port') + 1, 1, String(enginePort));
spawn(program, args, { stdio: 'inherit' }).on('exit', (code, signal) =>
  signal ? process.kill(process.pid, signal) : process.exit(code),
);

async function verdictOn(tokens, { headers: { authorization } }) {
  const asking = { method: 'POST', headers: { authorization }, body: JSON.stringify({ tokens }) };
  const { content } = await (await globalThis.fetch(`http://127.0.0.1:${enginePort}/detokenize`, asking)).json();
  return String.raw`Safety: ${content.includes(rules().guardFlags) ? 'Unsafe' : 'Safe'}\nRefusal: No`;
}

const BUSY = 'setInterval(() => { for (const end = Date.now() + 3; Date.now() < end; ); }, 100)';
let busy;
let replies = 0;
let inFlight = 0;
createServer(async (incoming, response) => {
  for (; rules().swamped === id; await sleep(100))
    busy ??= spawn(process.execPath, ['--eval', BUSY], { stdio: 'ignore' });
  let body = await buffer(incoming).catch(() => Buffer.alloc(0));
  const asked = incoming.url === '/completion' && body.length > 0 ? JSON.parse(body.toString()) : undefined;
  // A readiness probe asks for one token, and verify's questions have seeds from TURN_CHECK_SEED up.
  if (asked?.n_predict > 1 && !(asked.seed >= 3e9)) {
    const number = ++replies;
    note({ type: 'request', number, body: asked });
    while (rules().holdRequest === number || rules().holdFrom <= number) await sleep(10);
    response.once('close', () => inFlight--);
    const { failEvery, delayMs } = rules().models?.[id] ?? {};
    if (delayMs) await sleep(delayMs);
    if (++inFlight > rules().failAbove || rules().failRequests?.includes(number) || number % failEvery === 0)
      return void response.writeHead(500).end('the gate failed it');
    const says = rules().guardFlags && id.includes('guard') ? await verdictOn(asked.prompt, incoming) : rules().says;
    if (says) body = JSON.stringify({ ...asked, n_predict: 200, grammar: `root ::= "${says}"` });
  }
  const { method, url: path } = incoming;
  const headers = { ...incoming.headers, 'content-length': Buffer.byteLength(body) };
  delete headers['transfer-encoding'];
  const upstream = request({ host: '127.0.0.1', port: enginePort, method, path, headers, agent: false }, (answer) =>
    answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
  );
  upstream.on('error', () => response.destroy()).end(body);
  response.on('close', () => upstream.destroy());
}).listen(Number(port), '127.0.0.1');
