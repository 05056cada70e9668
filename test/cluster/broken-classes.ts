import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

/** Hardware classes whose pods cannot run, and a registry on the node's loopback that has no image. */
export async function brokenClasses() {
  const registry = createServer((_, response) => response.writeHead(404).end()).listen(0, '127.0.0.1');
  await once(registry, 'listening');
  const cpu = 0.05;
  const hardware = {
    small: { cpu },
    unschedulable: { cpu, gpus: 2 },
    unpullable: { cpu, image: `localhost:${(registry.address() as AddressInfo).port}/missing:1` },
    crashing: { cpu, args: ['--model', '/no/such.gguf'] },
    greedy: { cpu, memory: '300MB', args: ['--ctx-size', 4_000_000] },
    gpu: { cpu, gpus: 1 },
  };
  return {
    hardware,
    values: { image: { pullPolicy: 'IfNotPresent' }, settings: { default_hardware: 'small' } },
    close: () => registry.close().closeAllConnections(),
  };
}

export function quota(hard: Record<string, string>) {
  return { apiVersion: 'v1', kind: 'ResourceQuota', metadata: { name: 'tight' }, spec: { hard } };
}
