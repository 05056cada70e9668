import { ensurePackage } from '../../adapters/tools/index.js';
import { pathInPrefix, type Package } from '../../adapters/tools/packages.js';

/** Python, torch and transformers are those of llama.cpp's converter, so the two share their files. */
const PEFT: Package = {
  name: 'peft',
  version: '0.22.0',
  specs: ['python=3.12', 'pytorch-cpu=2.10.0', 'transformers=5.6.2', 'numpy=2', 'psutil', 'pip'],
  wheels: [
    'peft==0.22.0 --hash=sha256:397f09710e3e1b6ad730211468839aa271732b51a50e99d4f44f2a6e8d9a9f0b',
    'accelerate==1.16.0 --hash=sha256:180885b6d7b05a19dc2dd6f722c5ce930f615e81e9e5f79d3ca910ddb9e6859e',
  ],
  module: 'peft',
  growth: 4.8,
};

/** Returns a Python that has PEFT and transformers' Trainer. */
export async function ensurePeft(): Promise<string> {
  return pathInPrefix(await ensurePackage(PEFT, { onLine: console.error }), 'python');
}
