import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { freePort } from '../../adapters/system/ports.js';
import { eventually, given, helm, HOST, KUBECONFIG, kubectl, run } from './support/cluster.js';

const NAMESPACE = 'kserve';
/** The controller's pod needs images from a registry, and its certificate needs cert-manager. */
const REPLACED = ['Deployment', 'Certificate', 'Issuer'];

/** KServe as its Helm charts install it, but that the controller is a process here, under the chart's account. */
export class RealKServe {
  private readonly root = fs.mkdtempSync(join(tmpdir(), 'slipway-kserve-'));
  private readonly certificates = join(this.root, 'k8s-webhook-server/serving-certs');
  private readonly kubeconfig = join(this.root, 'kubeconfig');
  private readonly log = join(this.root, 'log');
  private port = 0;
  private child: ChildProcess | undefined;

  async install() {
    this.port = await freePort(HOST);
    await apply([{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: NAMESPACE } }]);
    await apply(await rendered('kserve-crd'));
    // It fails, and does not wait, on one that has no conditions yet.
    const established = ['wait', 'customresourcedefinitions', '--all', '--for=condition=Established'];
    await eventually('the CRDs are served', () => kubectl(established).catch(() => false));

    const caBundle = await this.makeCertificate();
    const objects = await rendered('kserve-resources', '--set=kserve.controller.deploymentMode=Standard');
    for (const webhook of objects.flatMap(({ webhooks = [] }) => webhooks))
      webhook.clientConfig = { url: `https://${HOST}:${this.port}${webhook.clientConfig.service.path}`, caBundle };
    await apply(objects.filter(({ kind }) => !REPLACED.includes(kind)));

    const config = parse(fs.readFileSync(KUBECONFIG, 'utf8'));
    const token = await kubectl(['create', 'token', 'kserve-controller-manager', '-n', NAMESPACE, '--duration=3h']);
    config.users[0].user.token = token.trim();
    fs.writeFileSync(this.kubeconfig, stringify(config));
    await this.start();
  }

  /** Does nothing if it runs. */
  async start() {
    if (this.child) return;
    const probes = `127.0.0.1:${await freePort('127.0.0.1')}`;
    const args = [
      `--kubeconfig=${this.kubeconfig}`,
      `--webhook-port=${this.port}`,
      `--health-probe-addr=${probes}`,
      '--metrics-addr=0',
    ];
    const log = fs.openSync(this.log, 'a');
    // It looks for its certificate under TMPDIR.
    const env = { HOME: this.root, TMPDIR: this.root, POD_NAMESPACE: NAMESPACE };
    const child = spawn(given('SLIPWAY_TEST_KSERVE_CONTROLLER', 'kserve'), args, { env, stdio: ['ignore', log, log] });
    fs.closeSync(log);
    await once(child, 'spawn');
    this.child = child;
    await eventually("KServe's controller is ready", async () => {
      if (child.exitCode !== null) throw new Error(`KServe's controller exited:\n${this.lastLines()}`);
      return (await fetch(`http://${probes}/readyz`).catch(() => undefined))?.ok;
    });
  }

  /** Its webhooks go with it, and the API server then refuses what they would have seen. */
  async kill() {
    const { child } = this;
    this.child = undefined;
    if (child?.kill('SIGKILL')) await once(child, 'exit');
  }

  lastLines() {
    return fs.readFileSync(this.log, 'utf8').split('\n').slice(-15).join('\n');
  }

  async close() {
    await this.kill();
    const webhooks = 'mutatingwebhookconfigurations,validatingwebhookconfigurations';
    await kubectl(['delete', webhooks, '--selector=app.kubernetes.io/name=kserve']);
    fs.rmSync(this.root, { recursive: true, force: true });
  }

  /** Gives it in Base64, for the API server to trust. */
  private async makeCertificate() {
    fs.mkdirSync(this.certificates, { recursive: true });
    const key = join(this.certificates, 'tls.key');
    const certificate = join(this.certificates, 'tls.crt');
    const names = ['-subj', '/CN=kserve', '-addext', `subjectAltName=IP:${HOST}`];
    await run('openssl', [
      'req',
      '-x509',
      '-newkey',
      'rsa:2048',
      '-nodes',
      ...names,
      '-keyout',
      key,
      '-out',
      certificate,
    ]);
    return fs.readFileSync(certificate, 'base64');
  }
}

async function rendered(chart: string, ...flags: string[]) {
  const folder = join(given('SLIPWAY_TEST_KSERVE_SOURCE', 'kserve'), 'charts', chart);
  const text = await helm(['template', chart, folder, '--namespace', NAMESPACE, ...flags]);
  return parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);
}

/** On the server's side, since the CRDs are too large for the annotation that the client would add. */
function apply(items: object[]) {
  const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
  return kubectl(['apply', '--server-side', '--filename', '-'], list);
}
