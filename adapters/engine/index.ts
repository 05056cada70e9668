import type { Engines } from './engine.js';
import { LlamaServer } from './llama-server.js';

export function createEngines(): Engines {
  return { 'llama.cpp': new LlamaServer() };
}
