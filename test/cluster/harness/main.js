// `npm run test:cluster`: builds the image, starts a cluster of one node, and runs the tests beside it.
// Its arguments are vitest's, or `--run COMMAND...` for another command in vitest's place.
import { runScript } from '../../../scripts/project.js';
import { besideCluster, VITEST } from './beside.js';

runScript(async () => {
  const args = process.argv.slice(2);
  const command = args[0] === '--run' ? args.slice(1) : [...VITEST, '--project', 'cluster', ...args];
  if (command.length === 0) throw new Error('Give a command after --run.');
  await besideCluster(command);
});
