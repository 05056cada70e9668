import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Pod } from '@kubernetes/client-node';
import { Api } from '../adapters/runtime/cluster/api.js';
import { connectionOf } from '../adapters/runtime/cluster/connection.js';
import { isReady, stoppedContainer } from '../adapters/runtime/cluster/diagnosis.js';
import { Transport } from '../adapters/runtime/cluster/transport.js';
import { brokenClasses, quota } from '../test/cluster/broken-classes.js';
import { eventually, HOST, KUBECONFIG } from '../test/cluster/support/cluster.js';
import { Installation } from '../test/cluster/support/installation.js';
import { startServices } from '../test/cluster/support/services.js';
import { repeat, type Figure } from './figures.js';

const WAITING = 100;
const WINDOW_SECONDS = 30;
const CAUSES = {
  unschedulable: /Insufficient/,
  unpullable: /cannot be pulled/,
  crashing: /exited with code/,
  greedy: /out of memory/,
  gpu: /exceeded quota/,
};

/** The chart on the test cluster. docs/reference/benchmarks.md says how to run it beside one. */
export async function* cluster(): AsyncGenerator<Figure> {
  const stopServices = await startServices(HOST);
  const site = new Installation();
  const broken = await brokenClasses();
  try {
    await site.open({ hardware: broken.hardware }, broken.values);
    const model_repo = await site.newRepo();
    await site.api.signalAndWait(await site.deploy({ model_repo }), 'deactivate');

    const samples = await repeat(5, async () => {
      const ready = firstPod(site, isReady);
      const id = await site.deploy({ model_repo });
      const noticed = await timeOf(site, id, /has answered a request/);
      await site.api.signalAndWait(id, 'teardown');
      return (noticed - (await ready)) / 1000;
    });
    yield { name: 'readiness noticed', samples, unit: 's', atMost: 1 };

    for (const [hardware, cause] of Object.entries(CAUSES)) {
      if (hardware === 'gpu') await site.apply(quota({ 'requests.nvidia.com/gpu': '0' }));
      const ends = hardware === 'crashing' || hardware === 'greedy';
      const ended = ends && firstPod(site, (pod) => stoppedContainer(pod) !== undefined);
      const id = await site.submit({ model_repo, hardware });
      const shown = await timeOf(site, id, cause);
      const began = await timeOf(site, id, /^Starting llama/);
      yield {
        name: `cause shown, from the start of deploy: ${hardware}`,
        samples: [(shown - began) / 1000],
        unit: 's',
        atMost: 10,
      };
      if (ended) yield { name: "  from the kubelet's word", samples: [(shown - (await ended)) / 1000], unit: 's' };
      await site.api.signalAndWait(id, 'teardown');
    }
    await site.kubectl(['delete', 'resourcequota/tight']);

    const began = Date.now();
    await repeat(WAITING, () => site.submit({ model_repo, hardware: 'unschedulable' }));
    await eventually(
      'all wait for a node',
      async () => (await site.records.obstacles.all()).length === WAITING,
      900_000,
    );
    const waiting = Date.now();
    await sleep(WINDOW_SECONDS * 1000);
    const times = site.apiRequests().map(({ time }) => time);
    const between = (from: number, to: number): number =>
      times.filter((time) => time >= from && time < to).length / ((to - from) / 1000);
    const unit = 'a second';
    yield {
      name: `API requests while ${WAITING} submissions wait for a node`,
      samples: [between(waiting, Date.now())],
      unit,
      atMost: 20,
    };
    yield { name: '  while they were being created', samples: [between(began, waiting)], unit };
  } finally {
    broken.close();
    await site.close().finally(stopServices);
  }
}

async function timeOf(site: Installation, id: string, pattern: RegExp): Promise<number> {
  const find = async (): Promise<string | undefined> =>
    (await site.events(id)).find(({ message }) => pattern.test(message))?.time;
  return Date.parse(await eventually(`${id} logs ${pattern}`, find));
}

/** When a watch of the benchmark's own first sees a model's pod so. A condition's own time has only whole seconds. */
async function firstPod(site: Installation, isSo: (pod: V1Pod) => boolean): Promise<number> {
  const { config } = connectionOf({ kubeconfig: KUBECONFIG }, {});
  const api = new Api(new Transport(config), site.namespace);
  const labelSelector = 'slipway/role=model';
  for (;;) {
    const { resourceVersion } = (await api.list('Pod', { labelSelector })).metadata;
    for await (const { type, object } of api.watch<V1Pod>('Pod', { labelSelector, resourceVersion })) {
      if (type !== 'BOOKMARK' && isSo(object)) return Date.now();
    }
  }
}
