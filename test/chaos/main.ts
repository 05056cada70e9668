// `npm run chaos`. docs/reference/benchmarks.md says what it does and checks.
import { cpus, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { shutdownSignal } from '../../adapters/system/shutdown.js';
import { messageOf } from '../../domain/support/errors.js';
import { settle } from './checker.js';
import { DECK_SIZE, Faults } from './faults.js';
import type { Ledger } from './ledger.js';
import { ENGINES, Site } from './site.js';
import { send, Users } from './users.js';
import { Watch } from './watch.js';

const { seed, count } = options();
const began = Date.now();
const interrupted = shutdownSignal();
const site = new Site();
const watch = new Watch(site);
const ledger: Ledger = { entries: [], faults: [] };
const violations: string[] = [];

say(`Seed ${seed}, ${count} faults, in ${site.root}`);
try {
  await site.open();
  await alongside((stop) => watch.run(stop), run);
} catch (error) {
  violations.push(`The run could not go on: ${messageOf(error)}`);
}
violations.push(...watch.violations);
for (const { name, crashes } of site.daemons)
  violations.push(...crashes.map((how) => `${name} ended by itself: ${how}`));
await site.close({ keepFiles: violations.length > 0 && !interrupted.aborted });
if (interrupted.aborted) {
  say('Interrupted, so there is no verdict');
  process.exit(130);
}

const machine = `${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`;
say(`Most engines at once: ${watch.mostEngines} of ${ENGINES}, in ${watch.samples} samples`);
say(`Machine: ${machine}`);
for (const violation of violations) say(`VIOLATION ${violation}`);
say(violations.length === 0 ? 'No violation' : `Failed. The logs, the records and Temporal's file are in ${site.root}`);
process.exit(violations.length === 0 ? 0 : 1);

async function run(stop: AbortSignal) {
  const faults = new Faults(site, watch, ledger, seed, count);
  const onFault = (what: string) => say(`${ledger.faults.length}/${count} ${what}`);
  await alongside(
    (over) => new Users(site, watch, ledger, seed, over).run(),
    (over) => faults.run(AbortSignal.any([stop, over]), onFault),
  );
  stop.throwIfAborted();
  say(`Faults: ${counted(ledger.faults.map(({ kind }) => kind))}`);
  say(`Amid them: ${listed(Object.entries(watch.tally))}; ${watch.steps} steps in all`);
  const orders = ledger.entries.flatMap((entry) => entry.orders).filter(({ acknowledged }) => acknowledged);
  say(`Acknowledged: ${counted(orders.map(({ operation }) => operation))}`);

  await site.allReady();
  violations.push(...(await settle(site, ledger, stop)));
  const records = await site.api.list();
  say(`At rest, of ${records.length} submissions: ${counted(records.map(({ status }) => status))}`);
  const failed = records.filter(({ status }) => status === 'failed');
  if (failed.length > 0) say(`Failed by: ${counted(failed.map(causeOf))}`);
  if (violations.length > 0) return;

  for (const { submission_id, labels } of records) {
    const entry = ledger.entries.find(({ key }) => key === labels.entry)!;
    await send(site, Object.assign(entry, { id: submission_id }), 'teardown', { stop });
  }
  violations.push(...(await settle(site, ledger, stop)));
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
    const { seed = '1', faults = String(DECK_SIZE) } = parseArgs({ options: { seed: text, faults: text } }).values;
    if (!/^[1-9]\d{0,5}$/.test(faults)) throw new Error('--faults must be a whole number from 1 to 999999.');
    return { seed, count: Number(faults) };
  } catch (error) {
    console.error(`${messageOf(error)}\nUsage: npm run chaos -- [--seed TEXT] [--faults N]`);
    process.exit(2);
  }
}

function causeOf({ status_actor, status_reason }: { status_actor: string; status_reason: string }) {
  if (status_actor === 'reconciler') return 'Terminate';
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
