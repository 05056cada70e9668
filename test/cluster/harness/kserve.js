// `npm run test:kserve -- SOURCE CONTROLLER`: runs Slipway under KServe's own controller, on the test cluster.
// Further arguments are vitest's.
import { existsSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { runScript } from '../../../scripts/project.js';
import { besideCluster, VITEST } from './beside.js';

runScript(async () => {
  const args = process.argv.slice(2);
  // npm runs scripts in the project's root, but a relative path means what it meant where the user typed it.
  const [source, controller] = args.splice(0, 2).map((path) => resolve(process.env.INIT_CWD ?? '.', path));
  if (!controller) throw new Error("Give the folder of KServe's source, and then its controller's executable.");
  if (!existsSync(join(source, 'charts/kserve-resources')))
    throw new Error(`${source} is not KServe's source: it has no charts/kserve-resources.`);
  if (!statSync(controller, { throwIfNoEntry: false })?.isFile()) throw new Error(`${controller} is not a file.`);

  Object.assign(process.env, { SLIPWAY_TEST_KSERVE_SOURCE: source, SLIPWAY_TEST_KSERVE_CONTROLLER: controller });
  await besideCluster([...VITEST, '--project', 'kserve', ...args]);
});
