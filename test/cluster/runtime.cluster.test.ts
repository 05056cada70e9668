import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { clusterRuntime } from '../../adapters/runtime/cluster/index.js';
import { Revoked } from '../../adapters/runtime/runtime.js';
import { kubernetesSettings } from '../../domain/settings/cluster.js';
import { IDLE, runtimeContract, workloadOf } from '../workload/runtime-contract.js';
import { eventually, IMAGE, KUBECONFIG, kubectl } from './support/cluster.js';

const namespace = `runtime-${randomBytes(3).toString('hex')}`;
const revoked = new Set<string>();
const revocations = {
  revoke: ({ name, lease }) => Promise.resolve(void revoked.add(name + lease)),
  isRevoked: ({ name, lease }) => Promise.resolve(revoked.has(name + lease)),
};

function create(installation = 'one', remembers = revocations) {
  const settings = kubernetesSettings.parse({
    image: IMAGE,
    kubeconfig: KUBECONFIG,
    namespace,
    installation,
    jobs: { cpu: 0.01 },
  });
  const runtime = clusterRuntime('kubernetes', settings, {}, remembers);
  const render = runtime.render.bind(runtime);
  runtime.render = (spec) => {
    const manifest = render(spec);
    manifest.objects[0].spec.template.spec.containers[0].command = ['node', '-e'];
    return manifest;
  };
  return runtime;
}

const objectsOf = async ({ name }) =>
  (await kubectl(['-n', namespace, 'get', 'leases,jobs,pods', '-l', `slipway/name=${name}`, '-o', 'name']))
    .split('\n')
    .filter(Boolean);

beforeAll(async () => {
  await kubectl(['create', 'namespace', namespace]);
  await eventually('it has an account', () =>
    kubectl(['-n', namespace, 'get', 'serviceaccount/default']).catch(() => false),
  );
});
afterAll(() => kubectl(['delete', 'namespace', namespace, '--wait=false']));

describe('the kubernetes runtime', () => {
  runtimeContract(create, 7);

  it('loses what an attempt creates after the removal, even if that attempt then dies', async () => {
    let checks = 0;
    const late = create('one', {
      ...revocations,
      // It stalls just after finding its lease good, and dies before it looks again.
      isRevoked: async (ref) => {
        if (++checks > 1) throw new Error('died');
        await create().remove(ref);
        return false;
      },
    });
    const { ref, manifest, start } = workloadOf(late, IDLE);
    await expect(start()).rejects.toThrow('died');
    await eventually('Kubernetes has collected it', async () => (await objectsOf(ref)).length === 0);
    await expect(create().ensure(ref, manifest)).rejects.toThrow(Revoked);
    expect(await objectsOf(ref)).toEqual([]);
  });

  it("neither lists nor removes another installation's workload of the same name", async () => {
    const theirs = workloadOf(create('two'), IDLE);
    await theirs.start().then(theirs.up);
    expect(await create().list()).not.toContainEqual(expect.objectContaining(theirs.ref));
    await create().remove(theirs.ref);
    expect([theirs.processes().length, (await objectsOf(theirs.ref)).length]).toEqual([1, 3]);
  });

  it('gives a new reader of a running job each line once, from where the last one stopped', async () => {
    const script =
      'let n = 0; const t = setInterval(() => { for (const _ of "12345") console.log(++n); if (n === 500) clearInterval(t) }, 30)';
    const { ref, start } = workloadOf(create(), script);
    await start();
    const read = [];
    await eventually(
      'all is read',
      async () => read.push(...(await create().logs(ref, { after: read.at(-1)?.id }))) >= 500,
    );
    expect(read.map(({ text }) => Number(text))).toEqual(Array.from({ length: 500 }, (_, index) => index + 1));
  });
});
