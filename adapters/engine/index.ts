import type { Engines } from './engine.js';
import { LlamaServer } from './llama-server.js';
import { Vllm } from './vllm.js';

export function createEngines(): Engines {
  return { 'llama.cpp': new LlamaServer(), vllm: new Vllm() };
}
