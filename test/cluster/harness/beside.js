import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { withLock } from '../../../dist/adapters/system/lock.js';
import { installServices } from '../../../dist/test/cluster/support/services.js';
import { ROOT, say } from '../../../scripts/project.js';
import { buildImages, IMAGE } from './images.js';
import { obstacleToCluster } from './machine.js';
import { CACHE, ensureCondaPrograms, ensureDebianPrograms } from './programs.js';

const NAMESPACES = ['--net', '--mount', '--pid', '--cgroup', '--uts', '--ipc'];

export const VITEST = [process.execPath, join(ROOT, 'node_modules/vitest/vitest.mjs'), 'run'];

/** Builds the image, starts a cluster of one node, and runs `command` beside it. */
export async function besideCluster(command) {
  const obstacle = obstacleToCluster();
  if (obstacle && process.env.CI) throw new Error(`The test cluster cannot start: ${obstacle}`);
  if (obstacle) return say(`SKIPPED. The test cluster cannot start: ${obstacle}`);

  // Two kubelets would take each other's control groups for strays.
  await withLock(
    join(CACHE, 'lock'),
    () => runBesideCluster(command),
    () => say('Waiting for another test cluster on this machine to end'),
  );
}

async function runBesideCluster(command) {
  await ensureDebianPrograms();
  const programs = await ensureCondaPrograms();
  await installServices();
  const state = mkdtempSync(join(tmpdir(), 'slipway-cluster-'));
  let cluster;
  let isStopped = false;
  const stop = () => {
    isStopped = true;
    cluster?.stdio[3].destroy();
  };
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, stop);
  try {
    await buildImages(join(state, 'images'));
    if (isStopped) throw new Error('Stopped.');
    say('Starting the cluster');
    const isolated = [...NAMESPACES, '--fork', '--kill-child', '--mount-proc'];
    const script = join(ROOT, 'test/cluster/harness/cluster.sh');
    const env = { ...process.env, PATH: programs + delimiter + process.env.PATH, SLIPWAY_TEST_IMAGE: IMAGE };
    // The cluster ends when the pipe closes, and so also if this process is killed.
    const stdio = ['ignore', 'inherit', 'inherit', 'pipe'];
    cluster = spawn('unshare', [...isolated, 'bash', script, state, ...command], { env, stdio });
    const [code] = await once(cluster, 'exit');
    cluster.stdio[3].destroy();
    process.exitCode = code ?? 1;
  } finally {
    rmSync(state, { recursive: true, force: true, maxRetries: 5 });
  }
}
