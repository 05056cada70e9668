import { workerData } from 'node:worker_threads';
import { serveTasks } from '../../../adapters/system/threads.js';
import { encoderOn } from './encode.js';
import { loadGgml } from './ggml.js';
import type { ThreadData } from './index.js';
import { vectorKernelsOn } from './vector.js';

const { module, memory, ggmlLibrary } = workerData as ThreadData;
serveTasks(encoderOn(memory, vectorKernelsOn(module, memory), loadGgml(ggmlLibrary)));
