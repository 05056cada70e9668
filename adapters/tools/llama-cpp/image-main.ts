// The Dockerfile runs this, so that the image has the llama.cpp that a workstation has. Usage: FOLDER [GPU_BACKEND]
import { cp } from 'node:fs/promises';
import { dirname } from 'node:path';
import { ensureTools } from '../index.js';
import { addGpuBackend } from './install.js';
import { GPU_BACKENDS } from './release.js';

const [folder = '', gpu = ''] = process.argv.slice(2);
const backend = Object.entries(GPU_BACKENDS).find(([name]) => name === gpu)?.[1];
if (gpu && !backend) throw new Error(`GPU must be one of ${Object.keys(GPU_BACKENDS).join(', ')}, or empty.`);
if (backend && process.arch !== 'x64') throw new Error('The backends for GPUs are for x86-64 only.');

const options = { env: process.env, onLine: console.error };
const bin = dirname((await ensureTools(['llama.cpp'], options)).llama_server);
if (backend) await addGpuBackend(backend, bin, options);
await cp(bin, folder, { recursive: true });
