import type { Command } from 'commander';
import type { SignalOptions, SlipwayClient, SubmissionRecord } from '../../client/api.js';
import { isSettled } from '../../domain/submission/is-settled.js';
import { effectOf, type StatusSignal } from '../../domain/submission/signals.js';
import { Refusal } from '../../domain/support/errors.js';
import { MEASUREMENT_COMMANDS, MEASUREMENTS, measurementNames, stateOf } from '../measurement/state.js';
import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import type { ExitCode } from '../support/exit.js';
import { EXAMPLE_ID, reasonOption, waitOption, type WaitOption } from '../support/flags.js';
import { lookUp } from '../support/lookup.js';
import { oneLine } from '../support/view/text.js';
import { warnIfStalled } from '../support/waiting.js';
import { Failures } from './failures.js';
import { isSelection, select, selectionFlags, type Deed, type SelectionOptions } from './selection.js';

type Sendable = StatusSignal | 'sleep';

const EXAMPLES = [
  EXAMPLE_ID,
  `${EXAMPLE_ID} acme-sft-0413_v1 --reason "Asked for by the data team"`,
  '--label run=0412',
];
/** Each waits for its answer on a connection of its own. */
const SIGNALS_AT_ONCE = 50;
const FINAL: Sendable[] = ['cancel', 'teardown'];

const commonFlags = (command: Command): Command => selectionFlags(command).addOption(reasonOption());
const flagsWithForce = (command: Command): Command =>
  commonFlags(command).option('--force', 'even if it is pinned, has an alias or serves another');

export const cancelCommand: CommandDefinition = {
  name: 'cancel',
  summary: "Stop a pending run, or a deployed model's profile, scoring and evaluations",
  examples: EXAMPLES,
  flags: commonFlags,
  handler: signalHandler('cancel'),
};

export const deactivateCommand: CommandDefinition = {
  name: 'deactivate',
  summary: "Stop a model's engine and keep its artifact",
  examples: [...EXAMPLES, 'acme-judge_v1 --force'],
  flags: flagsWithForce,
  handler: signalHandler('deactivate'),
};

export const redeployCommand: CommandDefinition = {
  name: 'redeploy',
  summary: 'Deploy an inactive model again',
  examples: [...EXAMPLES, `${EXAMPLE_ID} --wait all`],
  flags: (command) => commonFlags(command).addOption(waitOption()),
  handler: signalHandler('redeploy'),
};

export const teardownCommand: CommandDefinition = {
  name: 'teardown',
  summary: "Remove a model's engine and artifact for good",
  examples: [...EXAMPLES, 'acme-judge_v1 --force'],
  flags: flagsWithForce,
  handler: signalHandler('teardown'),
};

export const sleepCommand: CommandDefinition = {
  name: 'sleep',
  summary: "Stop a model's engine until its next request",
  examples: [EXAMPLE_ID, '--label run=0412'],
  flags: commonFlags,
  handler: signalHandler('sleep'),
};

function deedOf(signal: Sendable, force = false): Deed {
  const forced = force ? 'This includes models that are in use.' : undefined;
  return {
    verb: signal === 'teardown' ? 'tear down' : signal === 'sleep' ? 'put to sleep' : signal,
    appliesTo: (record) => {
      const { outcome } = effectOf(signal, {
        status: record.status,
        measuring: record.status === 'deployed' && !isSettled(record),
      });
      return outcome !== 'unchanged' && outcome !== 'dropped';
    },
    warning: [forced, FINAL.includes(signal) && 'This cannot be undone.'].filter(Boolean).join(' '),
  };
}

/** Signals many at once. One that fails does not stop the others. */
function signalHandler(
  signal: Sendable,
): (context: Context, ids: string[], options: SignalOptions & WaitOption & SelectionOptions) => Promise<ExitCode> {
  return async (context, named, { reason, force, wait = 'deployed', ...selection }) => {
    const selects = isSelection(named, selection);
    const { default: pLimit } = await import('p-limit');
    const { follow } = await import('./watch/follow.js');
    const { terminal } = context;
    const client = await context.connect();
    const ids = selects ? await select(context, client, selection, deedOf(signal, force)) : named;
    const untilDeployed = signal === 'redeploy' && wait !== 'none';
    const until = wait === 'all' ? 'all' : 'deployed';
    const showsStages = untilDeployed && ids.length === 1;
    const withWarnings = <Result>(work: Promise<Result>): Promise<Result> =>
      warnIfStalled(client, (message) => terminal.warn(message), work);
    const failures = new Failures(context);
    const inTurn = pLimit(SIGNALS_AT_ONCE);

    async function send(id: string): Promise<unknown> {
      let record: SubmissionRecord | undefined;
      try {
        const sending = inTurn(() => deliver(context, client, id, signal, { reason, force }));
        record = await (showsStages ? withWarnings(sending) : sending);
        if (untilDeployed && (record.status !== 'deployed' || until === 'all')) {
          const quietly = (): Promise<SubmissionRecord> => (until === 'all' ? client.measured(id) : client.settled(id));
          record = await (showsStages ? follow(context, client, id, until) : quietly());
          await reportRedeploy(context, record, { results: until === 'all' });
        }
        return record;
      } catch (error) {
        const failure = failures.report(id, error);
        return record ?? failure;
      }
    }

    const sendingAll = Promise.all(ids.map(send));
    const documents = await (showsStages ? sendingAll : withWarnings(sendingAll));
    terminal.result(named.length === 1 ? documents[0] : documents);
    return failures.exitCode;
  };
}

async function deliver(
  context: Context,
  client: SlipwayClient,
  id: string,
  signal: Sendable,
  options: SignalOptions,
): Promise<SubmissionRecord> {
  await lookUp(context, client, id);
  const { outcome, message, submission } = await client.signalAndWait(id, signal, options);
  if (outcome === 'dropped') {
    const isInUse = message.startsWith('It is in use');
    throw new Refusal(isInUse ? `${message}\nTo force it: ${context.slipway} ${signal} ${id} --force` : message);
  }
  const effect = effectText(context.slipway, signal, submission);
  context.terminal.print(oneLine(outcome === 'unchanged' ? `${id}: ${message}` : effect));
  return submission;
}

function effectText(slipway: string, signal: Sendable, record: SubmissionRecord): string {
  const { submission_id: id, status } = record;
  if (signal === 'redeploy') return `${id} is being redeployed.`;
  if (signal === 'sleep') return `${id} is asleep, and its next request wakes it.`;
  if (status === 'torndown') return `${id} is torn down.`;
  if (signal !== 'cancel' || status !== 'deployed') return `${id} is ${status}.`;
  if (record.evaluate_only && record.deployment === 1) return `Stopped evaluating ${id}, which is being deactivated.`;
  const stopped = MEASUREMENTS.filter((kind) => stateOf(record, kind) === 'cancelled');
  if (stopped.length === 0) return `${id} is no longer being measured, and stays deployed.`;
  const resume = stopped.map((kind) => `\`${slipway} ${MEASUREMENT_COMMANDS[kind]} ${id}\``).join(' and ');
  return `Stopped the ${measurementNames(stopped)} of ${id}, which stays deployed. Resume with ${resume}.`;
}

async function reportRedeploy(
  { terminal }: Context,
  record: SubmissionRecord,
  { results }: { results: boolean },
): Promise<void> {
  const { requireDeployed, measurementFailures } = await import('./watch/success.js');
  const { resultSections } = await import('./view/results.js');
  const id = oneLine(record.submission_id);
  const sections = results ? resultSections(record, terminal.colors) : [];
  if (sections.length > 0) terminal.print(`\n${terminal.colors.bold(id)}\n\n${sections.join('\n\n')}\n`);
  requireDeployed(record);
  terminal.print(`${id} is deployed.`);
  if (results) for (const failure of measurementFailures(record)) terminal.warn(failure);
}
