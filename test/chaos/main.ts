// `npm run chaos`. docs/reference/benchmarks.md says what it does and checks.
import { readFileSync, writeFileSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { shutdownSignal } from '../../adapters/system/shutdown.js';
import { messageOf } from '../../domain/support/errors.js';
import { until } from '../support/until.js';
import { settle } from './checker.js';
import { Comparer } from './comparer.js';
import { hasOwnMounts, restartWithOwnMounts } from './disk.js';
import { Faults } from './faults.js';
import { Ledger } from './ledger.js';
import { Models } from './models.js';
import { ALIAS, Releaser } from './releaser.js';
import { ENGINES, Site, SITES } from './site.js';
import { Submitter } from './submitter.js';
import { User } from './user.js';
import { Watch } from './watch.js';

const { kind, seed, count } = options();
const began = Date.now();
const interrupted = shutdownSignal();
process.on('SIGHUP', () => process.kill(process.pid, 'SIGTERM'));
if (!hasOwnMounts) {
  await restartWithOwnMounts(interrupted);
  say('Full disks are SKIPPED, since `unshare --mount` does not work here');
}
const site = new Site(kind);
const watch = new Watch(site);
const ledger = new Ledger();
const scene = { site, watch, ledger, seed, models: new Models(site) };
const violations = new Set<string>();

say(`A ${kind} with the seed ${seed}, in ${site.root}`);
try {
  await site.open(interrupted);
  await alongside((stop) => watch.run(stop), run);
} catch (error) {
  report([`The run could not go on: ${messageOf(error)}`]);
}
report([...watch.violations, ...ledger.violations, ...faultsInDaemons()]);
writeFileSync(join(site.root, 'submissions.log'), watch.lines().join('\n'));
if (violations.size > 0) {
  const waits = await site.bounded(() => site.waits()).catch((error: unknown) => [messageOf(error)]);
  writeFileSync(join(site.root, 'workflows.log'), waits.join('\n'));
}
await site.close({ keepFiles: violations.size > 0 && !interrupted.aborted });
if (interrupted.aborted) {
  say('Interrupted, so there is no verdict');
  process.exit(130);
}

const machine = `${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`;
say(`Most engines at once: ${watch.mostEngines} of ${ENGINES}, in ${watch.samples} samples`);
say(`Machine: ${machine}`);
say(violations.size === 0 ? 'No violation' : `Failed. The logs and Temporal's file are in ${site.root}`);
process.exit(violations.size === 0 ? 0 : 1);

async function run(stop: AbortSignal) {
  const faults = new Faults(site, watch, ledger, seed, count);
  const onFault = (what: string) => {
    say(`${ledger.faults.length}/${faults.count} ${what}`);
    report([...watch.violations, ...ledger.violations]);
  };
  await alongside(use, (over) => faults.run(AbortSignal.any([stop, over]), onFault));
  stop.throwIfAborted();
  say(`Faults: ${counted(ledger.faults.map(({ kind }) => kind))}`);
  say(`Amid them: ${listed(Object.entries(watch.tally))}; ${watch.steps} steps in all`);
  const orders = ledger.entries.flatMap((entry) => entry.orders).filter(({ acknowledged }) => acknowledged);
  say(`Acknowledged: ${counted(orders.map(({ operation }) => operation))}`);
  for (const trials of ['comparisons', 'rollouts'] as const)
    say(`Of the ${trials}: ${counted(ledger[trials].map(({ endings }) => endings[0] ?? 'left alone'))}`);

  await site.allReady(stop);
  report(await settle(site, ledger, stop));
  const records = await site.api.list();
  say(`At rest, of ${records.length} submissions: ${counted(records.map(({ status }) => status))}`);
  say(`Deleted: ${ledger.entries.filter(({ deleted }) => deleted).length}`);
  const failed = records.filter(({ status }) => status === 'failed');
  if (failed.length > 0) say(`Failed by: ${counted(failed.map(causeOf))}`);
  if (violations.size > 0) return;

  await until('the alias is removed', () => site.api.removeAlias(ALIAS).catch(() => false));
  for (const { submission_id, labels } of records) {
    const entry = ledger.entries.find(({ key }) => key === labels.entry)!;
    await new User(scene, stop).send(Object.assign(entry, { id: submission_id }), 'teardown');
  }
  report(await settle(site, ledger, stop));
}

async function use(stop: AbortSignal) {
  const submitters = ['a', 'b', 'd'].map((name) => new Submitter(scene, stop).run(name));
  await Promise.all([...submitters, new Comparer(scene, stop).run(), new Releaser(scene, stop).run()]);
}

/** As soon as they are known, so that a long run can be given up early. */
function report(found: string[]) {
  for (const violation of found) {
    if (!violations.has(violation) && !interrupted.aborted) say(`VIOLATION ${violation}`);
    violations.add(violation);
  }
}

function faultsInDaemons() {
  // PostgreSQL does end when its own disk is full.
  const watched = site.daemons.filter(({ name }) => name !== 'database');
  const workers = site.daemons.filter(({ name }) => name.startsWith('worker'));
  const linesOf = (name: string) => readFileSync(join(site.root, `${name}.log`), 'utf8').split('\n');
  return [
    ...watched.flatMap(({ name, crashes }) => crashes.map((how) => `${name} ended by itself: ${how}`)),
    ...workers.flatMap(({ name }) => linesOf(name).filter((line) => line.includes('A programming error'))),
  ];
}

/** Runs `main`, and `aside` for as long. If either throws, or the user interrupts, both are told to stop. */
async function alongside(aside: (stop: AbortSignal) => Promise<void>, main: typeof aside) {
  const over = new AbortController();
  const stop = AbortSignal.any([over.signal, interrupted]);
  const both = [aside, main].map((work) => work(stop).finally(() => over.abort()));
  await Promise.allSettled(both);
  await Promise.all(both);
}

function options() {
  const text = { type: 'string' } as const;
  try {
    if (process.platform !== 'linux') throw new Error('It reads /proc, so it runs only on Linux.');
    const { values } = parseArgs({ options: { site: text, seed: text, faults: text } });
    const { site = 'team', seed = '1', faults } = values;
    const kind = SITES.find((each) => each === site);
    if (!kind) throw new Error(`--site must be one of ${SITES.join(', ')}.`);
    if (faults && !/^[1-9]\d{0,5}$/.test(faults)) throw new Error('--faults must be a whole number from 1 to 999999.');
    return { kind, seed, count: faults ? Number(faults) : undefined };
  } catch (error) {
    console.error(`${messageOf(error)}\nUsage: npm run chaos -- [--site KIND] [--seed TEXT] [--faults N]`);
    process.exit(2);
  }
}

function causeOf({ status_actor, status_reason }: { status_actor: string; status_reason: string }) {
  if (status_actor === 'reconciler') return 'Terminate';
  if (/disk/.test(status_reason)) return 'a full disk';
  return /was killed/.test(status_reason) ? 'too many kills' : 'a refusal';
}

function counted(words: string[]) {
  return listed([...new Set(words)].sort().map((word) => [word, words.filter((each) => each === word).length]));
}

function listed(counts: [string, number][]) {
  return counts.map(([word, number]) => `${word} ${number}`).join(', ');
}

function say(line: string) {
  console.log(
    `${new Date().toISOString().slice(11, 21)} ${String(Math.round((Date.now() - began) / 1000)).padStart(4)} s  ${line}`,
  );
}
