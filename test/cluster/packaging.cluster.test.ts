import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { LLAMA_CPP } from '../../adapters/tools/llama-cpp/release.js';
import { eventually, helm, IMAGE, kubectl } from './support/cluster.js';
import { CHART } from './support/installation.js';

const namespace = `packaging-${Date.now()}`;
const inNamespace = (args: string[], input?: string) => kubectl(['--namespace', namespace, ...args], input);

beforeAll(() => kubectl(['create', 'namespace', namespace]));
afterAll(() => kubectl(['delete', 'namespace', namespace, '--wait=false']));

it('has an image that holds its tools, and nothing of the build', async () => {
  const inspect = `
    const fs = await import('node:fs');
    const { ensureTools } = await import('/app/dist/adapters/tools/index.js');
    const { execSync } = await import('node:child_process');
    console.log(JSON.stringify({
      uid: process.getuid(),
      tools: await ensureTools(['llama.cpp']),
      build: String(execSync('llama-server --version 2>&1')),
      versions: ['slipway', 'micromamba'].map((program) => String(execSync(program + ' --version')).trim()),
      trusts: fs.existsSync('/etc/ssl/certs/ca-certificates.crt'),
      strays: ['/app/node_modules/vitest', '/app/node_modules/eslint', '/app/scripts', '/usr/bin/g++'].filter(fs.existsSync),
    }));`;
  const securityContext = { readOnlyRootFilesystem: true, runAsNonRoot: true };
  const command = ['node', '--input-type=module', '--eval', inspect];
  const spec = { restartPolicy: 'Never', containers: [{ name: 'image', image: IMAGE, command, securityContext }] };
  const pod = JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'image' }, spec });
  await eventually('the namespace has its account', () => inNamespace(['get', 'serviceaccounts', '--output=name']));
  await inNamespace(['create', '--filename', '-'], pod);
  await eventually('the pod has ended', async () =>
    /Succeeded|Failed/.test(await inNamespace(['get', 'pod/image', '--output=jsonpath={.status.phase}'])),
  );

  const output = await inNamespace(['logs', 'image']);
  expect(output).toMatch(/^\{/);
  expect(JSON.parse(output)).toEqual({
    uid: 1000,
    tools: {
      llama_server: '/usr/local/bin/llama-server',
      llama_quantize: '/opt/llama.cpp/llama-quantize',
      llama_perplexity: '/opt/llama.cpp/llama-perplexity',
      ggml_library: '/opt/llama.cpp/libggml-base.so',
    },
    build: expect.stringContaining(LLAMA_CPP.commit),
    versions: [expect.stringMatching(/\d+\.\d+\.\d+/), expect.stringMatching(/\d+\.\d+\.\d+/)],
    trusts: true,
    strays: [],
  });
});

describe('the chart', () => {
  const LEAST = {
    image: { repository: 'slipway' },
    settings: { store: 's3://models/slipway' },
    database: { secret: 'database' },
    adminKey: { secret: 'admin' },
    temporal: { address: 'temporal:7233' },
  };
  const render = (values: object) =>
    helm(['template', 'slipway', CHART, '--namespace', namespace, '--values', '-'], JSON.stringify(values));
  const withSettings = (settings: object) => ({ ...LEAST, settings: { ...LEAST.settings, ...settings } });

  it.each([
    ['no admin key', { ...LEAST, adminKey: {} }, /adminKey/],
    ['no database', { ...LEAST, database: {} }, /database/],
    ['a misspelt value', { ...LEAST, worker: { replica: 2 } }, /replica/],
    ['a database address in the open', withSettings({ database: 'postgres://db/slipway' }), /ConfigMap/],
    ['another namespace', withSettings({ kubernetes: { namespace: 'other' } }), /own namespace/],
    ['classes with no default', withSettings({ hardware: { b: {}, a: {} } }), /default_hardware/],
  ])('refuses %s', async (_, values, says) => {
    await expect(render(values)).rejects.toThrow(says);
  });

  it('stops the old pods first, unless it can see that the image stays', async () => {
    const objects = parseAllDocuments(await render(LEAST)).map((document) => document.toJS());
    const strategies = objects.filter(({ kind }) => kind === 'Deployment').map(({ spec }) => spec.strategy);
    expect(strategies).toEqual([{ type: 'Recreate' }, { type: 'Recreate' }]);
  });

  it('makes valid objects with every option, and no Secret', async () => {
    const placed = { nodeSelector: { pool: 'a' }, tolerations: [{ operator: 'Exists' }], podAnnotations: { a: 'b' } };
    const text = await render({
      ...withSettings({
        runtime: 'kserve',
        kubernetes: { reach: 'proxy', env: { ODD: '$(HOME): "a"', BIG: 20_000_000 } },
      }),
      image: { repository: 'slipway', pullSecrets: ['pull'] },
      temporal: { ...LEAST.temporal, apiKey: { secret: 'key' }, caSecret: 'ca', clientCertSecret: 'client' },
      worker: { ...placed, serviceAccountAnnotations: { role: 'a' } },
      server: placed,
      service: { annotations: { a: 'b' } },
      networkPolicy: { alsoFrom: [{ ipBlock: { cidr: '10.0.0.0/24' } }] },
      extraEnv: [{ name: 'EXTRA', value: 'yes' }],
      extraVolumes: [{ name: 'extra', configMap: { name: 'extra' } }],
      extraVolumeMounts: [{ name: 'extra', mountPath: '/etc/extra' }],
    });
    await inNamespace(['create', '--dry-run=server', '--validate=strict', '--filename', '-'], text);

    const objects = parseAllDocuments(text).map((document) => document.toJS());
    expect(objects.map(({ kind }) => kind)).not.toContain('Secret');
    const worker = objects.find(({ kind, metadata }) => kind === 'Deployment' && metadata.name === 'slipway-worker');
    const { env } = worker.spec.template.spec.containers[0];
    expect(env).toEqual(
      expect.arrayContaining([
        { name: 'ODD', value: '$$(HOME): "a"' },
        { name: 'BIG', value: '20000000' },
        { name: 'TEMPORAL_TLS', value: 'true' },
        { name: 'TEMPORAL_API_KEY', valueFrom: { secretKeyRef: { name: 'key', key: 'api-key' } } },
      ]),
    );
    expect(env).not.toContainEqual(expect.objectContaining({ name: 'SLIPWAY_ADMIN_KEY' }));
  });

  it("lets only the worker change anything, and nobody read a Secret but the models' key", async () => {
    await inNamespace(
      ['apply', '--filename', '-'],
      await render({ ...LEAST, worker: { replicas: 0 }, server: { replicas: 0 } }),
    );
    const rightsOf = async (account: string) => {
      const listed = await inNamespace([
        'auth',
        'can-i',
        '--list',
        '--as',
        `system:serviceaccount:${namespace}:${account}`,
      ]);
      // Less what every account has.
      return listed
        .split('\n')
        .slice(1)
        .filter((line) => /^(?!selfsubject)\S/.test(line))
        .map((line) => line.replace(/\s+(\[\]\s+)*/g, ' '));
    };
    expect(await rightsOf('slipway-workloads')).toEqual([]);
    expect((await rightsOf('slipway-server')).sort()).toEqual([
      'secrets [slipway-model-key] [list watch]',
      'services [list watch]',
    ]);
    expect((await rightsOf('slipway-worker')).filter((line) => line.startsWith('secrets'))).toEqual([
      expect.stringMatching(/^secrets \[slipway-model-key\] /),
    ]);
    expect((await rightsOf('slipway-worker')).map((line) => line.split(' ')[0]).sort()).toEqual([
      'deployments.apps',
      'events',
      'jobs.batch',
      'leases.coordination.k8s.io',
      'pods',
      'pods/log',
      'secrets',
      'services',
    ]);
  });
});
