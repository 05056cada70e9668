import { existsSync, readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { SubmissionRecord } from '../../client/api.js';
import { messageOf } from '../../domain/support/errors.js';
import { faultsInHistory, FINAL, historyOf, ordersOutstanding, wasSent, type History } from './history.js';
import type { Ledger } from './ledger.js';
import { ALIAS } from './releaser.js';
import { ENGINES, type Site } from './site.js';
import { faultsInComparisons, faultsInRollouts } from './trials.js';
import { HELLO } from './user.js';

const ARTIFACT_FILES = ['manifest.json', 'model.gguf', 'tokenizer.json', 'tokenizer_config.json'];
/** These run whether or not there is work. */
const STANDING_WORKFLOWS = ['capacity', 'reconciler', 'arenaReview'];

/** Everything that is untrue, unfinished or left over now. Empty only for an installation that is at rest. */
export async function check(site: Site, ledger: Ledger) {
  const records = await site.api.list();
  const faults = faultsInRoll(records, ledger);
  for (const record of records) {
    const entry = ledger.entries.find(({ key }) => key === record.labels.entry);
    if (!entry) continue;
    const history = await historyOf(site.records, ledger, record.submission_id, entry);
    const own = [
      ...faultsInHistory(history),
      ...ordersOutstanding(history),
      ...changesUntold(site, history),
      ...(await faultsInStatus(site, record, records, history)),
    ];
    faults.push(...own.map((fault) => `${record.submission_id} ${fault}`));
  }
  return [
    ...faults,
    ...(await faultsInComparisons(site, ledger, records)),
    ...(await faultsInRollouts(site, ledger)),
    ...faultsInProcesses(site, records),
    ...(await faultsInCluster(site, records)),
    ...(await faultsInStore(site, records)),
    ...(await faultsInHolds(site, records)),
    ...(await faultsInWorkflows(site, records)),
  ];
}

/** Checks until nothing is wrong, or until the log has been still for `timeoutSeconds`. */
export async function settle(site: Site, ledger: Ledger, stop: AbortSignal, timeoutSeconds = 90) {
  // A loop that keeps writing to the log must not keep the run going for ever.
  const last = Date.now() + 5 * timeoutSeconds * 1000;
  for (let cursor = -1, since = 0; ; await sleep(1000)) {
    const faults = await check(site, ledger).catch((error) => [`Cannot check: ${messageOf(error)}`]);
    const now = await site.records.events.lastCursor();
    if (faults.length === 0 && now === cursor) return [];
    if (now !== cursor) {
      cursor = now;
      since = Date.now();
    }
    const isOverdue = Date.now() > Math.min(last, since + timeoutSeconds * 1000);
    if (isOverdue || stop.aborted) return faults.length > 0 ? faults : ['The log never came to rest'];
  }
}

function faultsInRoll(records: SubmissionRecord[], { entries }: Ledger) {
  const isThere = (id?: string) => records.some(({ submission_id }) => submission_id === id);
  const lost = entries.filter(({ id, deleted }) => id && deleted === undefined && !isThere(id));
  const strangers = records.filter(({ submission_id, labels }) => {
    const entry = entries.find(({ key }) => key === labels.entry);
    const first = records.findLast((each) => each.labels.entry === labels.entry)!;
    return !entry || (entry.id ?? first.submission_id) !== submission_id;
  });
  return [
    ...lost.map(({ id }) => `${id} was acknowledged, and is lost`),
    ...strangers.map(({ submission_id }) => `${submission_id} is a duplicate, or was never submitted`),
    ...entries.filter(({ id, deleted }) => deleted && isThere(id)).map(({ id }) => `${id} was deleted, and is there`),
  ];
}

function changesUntold({ receiver }: Site, { events }: History) {
  return events
    .filter((event) => event.type === 'status' && !receiver.cursors.has(event.cursor))
    .map(({ message }) => `has not told its webhook: ${message}`);
}

async function faultsInStatus(site: Site, record: SubmissionRecord, all: SubmissionRecord[], history: History) {
  const { submission_id, status, health, waiting, stage } = record;
  const faults: string[] = [];
  const logged = history.events.findLast((event) => event.type === 'status')?.status;
  if (logged !== status) faults.push(`is ${status}, but its log says ${logged}`);
  if (status === 'pending') {
    const isFull = all.filter(isAwake).length >= ENGINES;
    const waitsForSlot = waiting.some((each) => each.stage === 'deploy');
    if (!isFull || !waitsForSlot) faults.push(`is still pending, in ${stage}: ${JSON.stringify(waiting)}`);
  }
  for (const kind of ['profile', 'safety'] as const) {
    const outcome = record[kind]?.outcome;
    const isMissing = outcome === undefined || (outcome === 'cancelled' && !wasSent(history.entry, 'cancel'));
    if (outcome === null) faults.push(`has not finished its ${kind} stage: ${JSON.stringify(waiting)}`);
    if (status === 'deployed' && isMissing && !history.entry.compared)
      faults.push(`is deployed, but its ${kind} stage is ${outcome ?? 'absent'}`);
  }
  if (status === 'deployed') {
    if (health !== 'healthy') faults.push(`is deployed, but ${health}`);
    if (record.evaluate_only && record.deployment === 1) faults.push('was only to be evaluated, and is still deployed');
    if (record.sleep) return record.sleep.state === 'asleep' ? faults : [...faults, 'is still waking'];
    // Measurements give way to a chat, so asking before they have ended would keep them from ending.
    if (all.some(({ profile, safety }) => profile?.outcome === null || safety?.outcome === null)) return faults;
    await site.api
      .chat(submission_id, HELLO, { signal: AbortSignal.timeout(30_000) })
      .catch((error) => faults.push(`is deployed, but does not answer: ${messageOf(error)}`));
  }
  return faults;
}

/** A deployed model has an engine for each replica, and locally a shell that waits for it and their folder. */
function faultsInProcesses(site: Site, records: SubmissionRecord[]) {
  const folder = join(site.home, 'workloads');
  const processes = site.processes();
  const folders = existsSync(folder) ? readdirSync(folder) : [];
  const faults: string[] = [];
  for (const { submission_id, replicas } of records.filter(isAwake)) {
    const service = serviceOf(submission_id);
    const own = (program?: string) => takeOne(processes, (it) => it.workload === service && it.program === program);
    for (let replica = 0; replica < replicas; replica++)
      if (!own('engine')) faults.push(`${submission_id} is deployed, but has no engine`);
    own(undefined);
    takeOne(folders, (name) => name.startsWith(`${service}.`));
  }
  return [
    ...faults,
    ...processes.map(({ pid, args }) => `A process is left over: ${pid} ${args.slice(0, 200)}`),
    ...folders.map((name) => `A workload's folder is left over: ${name}`),
  ];
}

async function faultsInCluster({ cluster }: Site, records: SubmissionRecord[]) {
  const services = records.filter(isAwake).map(({ submission_id }) => serviceOf(submission_id));
  return ((await cluster?.objects()) ?? [])
    .filter(({ workload = '' }) => !services.includes(workload))
    .map(({ kind, name }) => `Left over in the cluster: ${kind} ${name}`);
}

async function faultsInStore(site: Site, records: SubmissionRecord[]) {
  const open = records.filter(({ status }) => !FINAL.includes(status));
  const artifacts = new Set(open.flatMap(({ artifact_uri }) => (artifact_uri ? basename(artifact_uri) : [])));
  const wanted = [...artifacts].flatMap((artifact) => ARTIFACT_FILES.map((file) => `${artifact}/${file}`));
  const found = await site.stored();
  const without = open.filter(({ artifact_uri }) => !artifact_uri);
  return [
    ...without.map(({ submission_id, status }) => `${submission_id} is ${status}, but has no artifact`),
    ...wanted.filter((key) => !found.includes(key)).map((key) => `The store lacks ${key}`),
    ...found.filter((key) => !wanted.includes(key)).map((key) => `Left over in the store: ${key}`),
  ];
}

async function faultsInHolds(site: Site, records: SubmissionRecord[]) {
  const allowed: Record<string, string[]> = {
    pending: ['artifact', 'slot'],
    deployed: ['artifact', 'slot', 'service'],
    asleep: ['artifact'],
    inactive: ['artifact'],
  };
  const statusOf = (id: string) => {
    const record = records.find(({ submission_id }) => submission_id === id);
    return record?.sleep?.state ?? record?.status ?? '';
  };
  return (await site.records.holds.find())
    .filter(({ holder }) => holder !== `alias:${ALIAS}`)
    .filter(({ kind, holder }) => !allowed[statusOf(holder)]?.includes(kind))
    .map(({ kind, name, holder }) => `${holder} still holds the ${kind} ${name}`);
}

async function faultsInWorkflows(site: Site, records: SubmissionRecord[]) {
  const query = `ExecutionStatus = 'Running'`;
  const running: string[] = [];
  const schedules: string[] = [];
  await site.bounded(async () => {
    for await (const { workflowId, type } of site.temporal.workflow.list({ query }))
      if (!STANDING_WORKFLOWS.includes(type)) running.push(workflowId);
    for await (const { scheduleId } of site.temporal.schedule.list()) schedules.push(scheduleId);
  });
  const open = records.filter(({ status }) => !FINAL.includes(status)).map(({ submission_id }) => submission_id);
  return [
    ...open.filter((id) => !running.includes(id)).map((id) => `${id} is open, but has no running workflow`),
    ...running.filter((id) => !open.includes(id)).map((id) => `A workflow is left running: ${id}`),
    ...schedules.filter((id) => id.includes('follow')).map((id) => `A Schedule is left: ${id}`),
  ];
}

function serviceOf(id: string) {
  return id.replace('_', '-');
}

function isAwake({ status, sleep }: SubmissionRecord) {
  return status === 'deployed' && !sleep;
}

function takeOne<Item>(items: Item[], matches: (item: Item) => boolean) {
  const index = items.findIndex(matches);
  return index < 0 ? undefined : items.splice(index, 1)[0];
}
