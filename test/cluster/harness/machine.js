import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';

/** Why this machine cannot hold the cluster, or undefined if it can. */
export function obstacleToCluster() {
  if (process.platform !== 'linux') return 'it needs Linux.';
  if (!existsSync('/etc/debian_version')) return "it takes its container runtime from Debian's packages.";
  if (process.getuid() !== 0) return 'it needs root, for namespaces and control groups.';
  if (!existsSync('/sys/fs/cgroup/memory/tasks')) return 'it needs cgroup v1, and this machine does not mount it.';
  const probe = ['--net', '--mount', '--pid', '--cgroup', '--fork', '--mount-proc', 'true'];
  const { status, error, stderr } = spawnSync('unshare', probe, { encoding: 'utf8' });
  return status === 0 ? undefined : `it cannot make private namespaces (${error?.message ?? stderr.trim()}).`;
}
