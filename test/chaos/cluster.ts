// It loads only beside the test cluster.
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { parse, stringify } from 'yaml';
import { HOST, IMAGE, KUBECONFIG, kubectl, startApiServer, stopApiServer } from '../cluster/support/cluster.js';

/** A namespace of the test cluster, in which a site's jobs and models run. */
export class Cluster {
  /** Where pods reach this process. */
  readonly host = HOST;
  readonly apiPort = 6443;
  isUp = true;
  private readonly namespace = `chaos-${randomBytes(3).toString('hex')}`;

  /** Returns Slipway's settings for it. `env` is what its pods need. */
  async open({ AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, ...env }: Record<string, string>) {
    const { namespace } = this;
    const stringData = { AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY };
    const items = [
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
      { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'store' }, stringData },
    ];
    await this.kubectl(['apply', '--filename', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
    const kubernetes = { image: IMAGE, namespace, reach: 'direct', secret: 'store', env, jobs: { cpu: 0.05 } };
    return { runtime: 'kubernetes', kubernetes, hardware: { small: { cpu: 0.05 } } };
  }

  /** The admin's, for one who reaches the API server on another port. */
  kubeconfig(port: number) {
    const config = parse(readFileSync(KUBECONFIG, 'utf8'));
    config.clusters[0].cluster.server = `https://${HOST}:${port}`;
    return stringify(config);
  }

  async killApiServer(downMs: number) {
    this.isUp = false;
    await stopApiServer();
    await new Promise((resolve) => setTimeout(resolve, downMs));
    await startApiServer();
    this.isUp = true;
  }

  async deletePod(name: string) {
    await this.kubectl(['delete', 'pod', name, '--wait=false']);
  }

  /** All that Slipway has made, each with the workload that it is part of. */
  async objects(): Promise<{ kind: string; name: string; workload?: string }[]> {
    const kinds = 'leases,jobs,deployments,replicasets,services,pods';
    const { items } = JSON.parse(await this.kubectl(['get', kinds, '--output', 'json']));
    return items.map(({ kind, metadata }) => ({
      kind,
      name: metadata.name,
      workload: metadata.labels?.['slipway/name'],
    }));
  }

  private kubectl(args: string[], input?: string) {
    return kubectl(['--namespace', this.namespace, ...args], input);
  }
}
