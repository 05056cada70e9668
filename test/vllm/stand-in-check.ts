// Holds the stand-in, on which other suites rely, to what the real vLLM answers.
import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { text as textOf } from 'node:stream/consumers';
import { expect, onTestFinished } from 'vitest';
import { directEndpoint } from '../../adapters/runtime/direct.js';
import type { Endpoint } from '../../adapters/runtime/runtime.js';
import { freePort } from '../../adapters/system/ports.js';
import { until } from '../support/until.js';
import type { VllmRig } from './rig.js';

export type Question = [path: string, json?: object];

/** Asks both the same, with the stand-in started by the engine's own command. */
export async function expectLikeStandIn(rig: VllmRig, id: string, questions: Question[]) {
  const port = String(await freePort('127.0.0.1'));
  const { endpoint: real, args } = await rig.engineOf(id);
  const program = join(import.meta.dirname, '../workload/vllm/stand-in.js');
  const filled = args.map((arg) => ({ '{host}': '127.0.0.1', '{port}': port })[arg] ?? arg);
  const child = spawn(process.execPath, [program, ...filled], { env: { VLLM_API_KEY: 'key' }, stdio: 'inherit' });
  onTestFinished(() => void child.kill());
  const standIn = directEndpoint(`http://127.0.0.1:${port}`, 'key');
  await until('the stand-in listens', () => answerOf(standIn, ['/health']).catch(() => false));
  for (const question of questions) {
    expect
      .soft(await answerOf(standIn, question), JSON.stringify(question).slice(0, 200))
      .toEqual(await answerOf(real, question));
  }
}

async function answerOf(endpoint: Endpoint, [path, json]: Question) {
  const response = await endpoint.fetch(path, { method: json ? 'POST' : 'GET', json });
  const text = await textOf(response.body);
  const pieces = text.split('\n\n').map((piece) => piece.replace(/^data: /, ''));
  // How many pieces a stream has is up to the engine. Its end is not.
  const last = pieces.filter(Boolean).slice(-3);
  return {
    status: response.status,
    body: last.map((piece) => (piece === '[DONE]' ? piece : JSON.parse(piece, withoutModel))),
  };
}

/** Keeps every field that is not null, and of the values that a model, a clock or chance decides only the type. */
function withoutModel(key: string, value: unknown) {
  if (value === null) return undefined;
  if (key === 'message') return (value as string).replace(/(input tokens),.*/, '$1');
  if (key === 'probs' || key === 'token_ids') return (value as number[]).map((each) => typeof each);
  const varies = ['id', 'created', 'text', 'label', 'cached_tokens', 'system_fingerprint'].includes(key);
  return varies ? typeof value : value;
}
