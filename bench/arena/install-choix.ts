import { ensurePackage } from '../../adapters/tools/index.js';
import { pathInPrefix, type Package } from '../../adapters/tools/packages.js';

const CHOIX: Package = {
  name: 'choix',
  version: '0.4.1',
  specs: ['python=3.12', 'numpy=2', 'scipy=1', 'pip'],
  wheels: ['choix==0.4.1 --hash=sha256:15fe145ffc194dc6b4ba5a44ef24667fa0107578fb5b36723ab0b5e87eeae29f'],
  module: 'choix',
  growth: 4.8,
};

/** Returns a Python that has choix. */
export async function ensureChoix(): Promise<string> {
  return pathInPrefix(await ensurePackage(CHOIX, { onLine: console.error }), 'python');
}
