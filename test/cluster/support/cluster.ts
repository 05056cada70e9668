import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

export function given(name: string, suite = 'cluster') {
  const value = process.env[name];
  if (!value) throw new Error(`This needs the test cluster. Run it with \`npm run test:${suite}\`.`);
  return value;
}

/** A benchmark runs these files from dist/. */
export const ROOT = fileURLToPath(
  new URL(import.meta.url.endsWith('.ts') ? '../../..' : '../../../..', import.meta.url),
);
const STATE = given('SLIPWAY_TEST_CLUSTER');
/** Where pods reach this process. */
export const HOST = given('SLIPWAY_TEST_HOST');
export const IMAGE = given('SLIPWAY_TEST_IMAGE');
/** The cluster's admin. */
export const KUBECONFIG = join(STATE, 'kubeconfig');

/** Gives what the program prints, or rejects with what it says is wrong. */
export function run(program: string, args: string[], { input = '', env = process.env } = {}) {
  return new Promise<string>((resolve, reject) => {
    const child = execFile(program, args, { env, maxBuffer: 2 ** 28 }, (error, stdout, stderr) => {
      if (error) reject(new Error(`${program} ${args.join(' ')}\n${stderr || error.message}${stdout}`));
      else resolve(stdout);
    });
    child.stdin!.on('error', () => {}).end(input);
  });
}

export function kubectl(args: string[], input?: string) {
  return run('kubectl', ['--kubeconfig', KUBECONFIG, '--cache-dir', join(STATE, 'kubectl'), ...args], { input });
}

export function helm(args: string[], input?: string) {
  const folders = Object.fromEntries(
    ['CACHE', 'CONFIG', 'DATA'].map((kind) => [`HELM_${kind}_HOME`, join(STATE, 'helm')]),
  );
  return run('helm', ['--kubeconfig', KUBECONFIG, ...args], { input, env: { ...process.env, ...folders } });
}

/** As `until`, but it leaves the processor to the pods, and has more patience. */
export async function eventually<Value>(what: string, check: () => Value | Promise<Value>, limitMs = 240_000) {
  for (const began = Date.now(); ; await sleep(250)) {
    const value = await check();
    if (value) return value as Exclude<NonNullable<Value>, false>;
    if (Date.now() - began > limitMs) throw new Error(`Gave up waiting until ${what}`);
  }
}

/** Kills it. Pods and their Services go on. */
export async function stopApiServer() {
  fs.writeFileSync(join(STATE, 'api-server.off'), '');
  const pid = Number(fs.readFileSync(join(STATE, 'api-server.pid'), 'utf8'));
  process.kill(pid, 'SIGKILL');
  await eventually('the API server has stopped', () => !fs.existsSync(`/proc/${pid}`));
}

/** Does nothing if it runs. */
export async function startApiServer() {
  fs.rmSync(join(STATE, 'api-server.off'), { force: true });
  await eventually('the API server is ready', () => kubectl(['get', '--raw', '/readyz']).catch(() => false));
}

export interface ApiRequest {
  /** When it arrived, in milliseconds since 1970. */
  time: number;
  /** The service account's name. */
  account: string;
  verb: string;
  /** Such as `pods` or `pods/log`. */
  resource: string;
  uri: string;
  status: number;
}

/** What Slipway has asked of the API server under a namespace's service accounts, by the audit log. */
export function apiRequests(namespace: string) {
  const user = `system:serviceaccount:${namespace}:`;
  // A watch is written as it starts and as it ends.
  const requests = new Map<string, ApiRequest>();
  for (const line of fs.readFileSync(join(STATE, 'audit.jsonl'), 'utf8').split('\n').slice(0, -1)) {
    if (!line.includes(user)) continue;
    const entry = JSON.parse(line);
    if (!entry.userAgent?.startsWith('slipway') || !entry.user.username.startsWith(user)) continue;
    requests.set(entry.auditID, {
      time: Date.parse(entry.requestReceivedTimestamp),
      account: entry.user.username.slice(user.length),
      verb: entry.verb,
      resource: [entry.objectRef?.resource, entry.objectRef?.subresource].filter(Boolean).join('/'),
      uri: entry.requestURI,
      status: entry.responseStatus?.code,
    });
  }
  return [...requests.values()].sort((a, b) => a.time - b.time);
}
