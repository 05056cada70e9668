import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { startTimeOf } from '../adapters/system/processes.js';
import type { SubmissionRecord } from '../client/api.js';
import { processesWith } from '../test/support/processes.js';
import { bareWork } from './bare-work.js';
import { repeat, secondsOf, type Figure } from './figures.js';
import { writeLlama } from './models.js';
import { peakMegabytes } from './processes.js';
import { BenchStack, isHealthy, poll } from './stack.js';

const RUNS = 5;
const STAGES = ['inspect', 'convert', 'deploy', 'latency_check'] as const;

/** What Slipway itself adds to a run, and how quickly it stops and recovers. */
export async function* pipeline(): AsyncGenerator<Figure> {
  const stack = await BenchStack.start();
  try {
    const runs = await repeat(RUNS, () => overhead(stack));
    const name = "submit to deployed, beyond the stages' own work";
    yield { name, samples: runs.map(({ added }) => added), unit: 's', atMost: 1.5 };
    yield { name: '  that work', samples: runs.map(({ work }) => work), unit: 's' };
    yield { name: 'readiness noticed', samples: await repeat(RUNS, () => readiness(stack)), unit: 's', atMost: 0.25 };

    for (const stage of STAGES) {
      const samples = await repeat(RUNS, (run) => cancel(stack, stage, 250 + 150 * run));
      yield { name: `cancel to nothing left, stuck in ${stage}`, samples, unit: 's', atMost: 3 };
    }

    const folder = await writeLlama(stack.root, '1.1B');
    const fromHub = await resubmissions(stack, await stack.newRepo());
    yield { name: 'resubmitted to deploy, from the Hub', samples: fromHub, unit: 's', atMost: 1 };
    // A file that was written moments ago is hashed every time.
    await sleep(2000);
    const fromFolder = await resubmissions(stack, folder);
    yield { name: 'resubmitted to deploy, from a folder of 2.2 GB', samples: fromFolder, unit: 's', atMost: 1 };

    const { submission_id } = await stack.api.submit({ model_repo: await stack.newRepo() });
    await stack.api.measured(submission_id);
    const status = await repeat(10, () => secondsOf(() => stack.cli('status', submission_id)));
    yield { name: 'slipway status', samples: status, unit: 's', atMost: 0.4 };
    const node = await repeat(10, () =>
      secondsOf(() => promisify(execFile)(process.execPath, ['-e', '0'], { env: stack.env })),
    );
    yield { name: '  Node doing nothing', samples: node, unit: 's' };
    yield {
      name: "the worker's peak memory",
      samples: [peakMegabytes((await stack.pids()).worker)],
      unit: 'MB',
      atMost: 400,
    };

    const stops = await repeat(3, () => interrupt(stack, 'SIGTERM'));
    yield { name: 'worker exit on SIGTERM', samples: stops.map(({ exit }) => exit), unit: 's', atMost: 5 };
    yield { name: 'work going again after SIGTERM', samples: stops.map(({ again }) => again), unit: 's' };
    const kills = await repeat(3, () => interrupt(stack, 'SIGKILL'));
    yield { name: 'work going again after SIGKILL', samples: kills.map(({ again }) => again), unit: 's', atMost: 15 };
  } finally {
    await stack.stop();
  }
}

async function deployed({ api }: BenchStack, id: string): Promise<SubmissionRecord> {
  const record = await api.settled(id);
  if (record.status !== 'deployed') throw new Error(`${id} is ${record.status}: ${record.status_reason}`);
  return record;
}

/** As a client sees it, less the same work done bare and the check's own requests. */
async function overhead(stack: BenchStack): Promise<{ added: number; work: number }> {
  const model_repo = await stack.newRepo();
  const began = performance.now();
  const record = await deployed(stack, (await stack.api.submit({ model_repo })).submission_id);
  const whole = (performance.now() - began) / 1000;
  await stack.api.signalAndWait(record.submission_id, 'teardown');

  const requests = record.latency_check?.rounds.flatMap(({ latencies }) => latencies) ?? [];
  const work = requests.reduce((sum, each) => sum + each, await bareWork(stack, model_repo));
  return { added: whole - work, work };
}

/** From the engine's first healthy answer to the end of the deploy stage, which includes one real request. */
async function readiness(stack: BenchStack): Promise<number> {
  const { submission_id } = await stack.api.submit({ model_repo: await stack.newRepo() });
  const { port } = await stack.engineOf(submission_id);
  await poll(() => isHealthy(port));
  const healthyAt = Date.now() / 1000;
  const stage = (await deployed(stack, submission_id)).stages.find(({ name }) => name === 'deploy');
  await stack.api.signalAndWait(submission_id, 'teardown');
  return Date.parse(stage?.started_at ?? '') / 1000 + (stage?.seconds ?? NaN) - healthyAt;
}

/**
 * The worst case: the Hub does not answer, or the engine is frozen and so ignores SIGTERM.
 * A cancel travels with a heartbeat, so the runs send theirs at different moments between two.
 */
async function cancel(stack: BenchStack, stage: (typeof STAGES)[number], afterMs: number): Promise<number> {
  const model_repo = await stack.newRepo();
  const gate =
    stage === 'inspect' || stage === 'convert' ? stack.hub.hold(stage === 'inspect' ? 'config' : 'weights') : undefined;
  const { submission_id } = await stack.api.submit({ model_repo });
  await gate?.held;
  if (stage === 'latency_check') await stack.untilLogged(submission_id, /0 of 5 requests/);
  if (!gate) process.kill((await stack.engineOf(submission_id)).program.pid, 'SIGSTOP');
  await sleep(afterMs);

  const seconds = await secondsOf(() => stack.api.signalAndWait(submission_id, 'cancel'));
  gate?.release();
  const last = (await stack.api.get(submission_id)).stages.at(-1);
  if (last?.name !== stage || last.outcome !== 'cancelled') throw new Error(`The cancel missed ${stage}`);
  const left = processesWith(`${stack.env.SLIPWAY_HOME}/store`);
  if (left.length > 0) throw new Error(`The cancel left ${left[0]?.args}`);
  return seconds;
}

/** Signals a worker that waits on the Hub. The work is going again when the Hub is asked a second time. */
async function interrupt(stack: BenchStack, signal: NodeJS.Signals): Promise<{ exit: number; again: number }> {
  const { worker } = await stack.pids();
  const model_repo = await stack.newRepo();
  const gate = stack.hub.hold('config');
  const { submission_id } = await stack.api.submit({ model_repo });
  await gate.held;

  const asked = stack.hub.requests.length;
  process.kill(worker, signal);
  const [exit, again] = await Promise.all([
    secondsOf(() => poll(() => startTimeOf(worker) === undefined)),
    secondsOf(() => poll(() => stack.hub.requests.length > asked)),
  ]);
  gate.release();
  await deployed(stack, submission_id);
  await stack.api.signalAndWait(submission_id, 'teardown');
  return { exit, again };
}

/** From a second submission of the same weights to the start of its deploy stage. Cancelling keeps the artifact. */
async function resubmissions({ api }: BenchStack, model_repo: string): Promise<number[]> {
  const seconds = await repeat(1 + RUNS, async (run) => {
    const began = Date.now();
    const { submission_id } = await api.submit({ model_repo });
    for (let record = await api.get(submission_id); record.status === 'pending'; await sleep(50)) {
      if (record.stages.some(({ name }) => name === 'deploy')) break;
      record = await api.get(submission_id);
    }
    await api.signalAndWait(submission_id, 'cancel');
    const { stages } = await api.get(submission_id);
    const [convert, deploy] = ['convert', 'deploy'].map((stage) => stages.find(({ name }) => name === stage));
    if (!deploy || (convert?.outcome === 'cached') !== run > 0)
      throw new Error(`${submission_id}: ${JSON.stringify(stages)}`);
    return (Date.parse(deploy.started_at) - began) / 1000;
  });
  return seconds.slice(1);
}
