import { PassThrough, Readable, Writable } from 'node:stream';
import { run } from '../../cli/run.js';
import { ApiError, type SlipwayClient, type SubmissionEvent, type SubmissionRecord } from '../../client/api.js';

export const TIME = '2026-04-12T10:00:00.000Z';

export function record(changes: Partial<SubmissionRecord> = {}) {
  return {
    submission_id: 'acme-sft_v1',
    developer_uid: 'dev',
    model_name: null,
    model_repo: 'acme/sft',
    source: 'acme/sft',
    labels: {},
    timestamp: TIME,
    status: 'pending',
    status_reason: 'Submitted',
    status_actor: 'dev',
    status_changed_at: TIME,
    health: null,
    stage: null,
    deployment: 1,
    model_size: null,
    engine: 'llama.cpp',
    hardware: 'default',
    replicas: 1,
    quantization: 'q8_0',
    generation_params: {},
    stages: [],
    latency_check: null,
    waiting: [],
    used_by: [],
    evaluate_only: false,
    profile: null,
    latencies: null,
    throughput_3p7s: null,
    safety: null,
    family_friendly_judge: null,
    family_friendly_examination: null,
    family_friendly_interval: null,
    family_friendly_score: null,
    family_friendly_standard_error: null,
    unmeasured: {},
    temporal_url: null,
    ...changes,
  } as SubmissionRecord;
}

export function event(fields: Partial<SubmissionEvent>) {
  const common = { cursor: 1, submission_id: 'acme-sft_v1', time: TIME, source: 'convert', message: '' };
  return { ...common, type: 'log', level: 'info', ...fields } as SubmissionEvent;
}

export function page(submission: SubmissionRecord, events: SubmissionEvent[] = [], more = false) {
  return { submission, events, more, cursor: 0 };
}

/** A client that knows `records`, and whose `follow` gives `pages` and then waits to be aborted. */
export function fakeClient(records: SubmissionRecord[], pages: ReturnType<typeof page>[] = []): Partial<SlipwayClient> {
  return {
    get(id) {
      const found = records.find((each) => each.submission_id === id);
      return found ? Promise.resolve(found) : Promise.reject(new ApiError(404, 'not_found', 'Not found'));
    },
    async checkModel(id) {
      await this.get!(id);
    },
    list: () => Promise.resolve(records),
    async *follow(_id, { signal } = {}) {
      yield* pages;
      signal?.throwIfAborted();
      await new Promise((_, reject) => signal?.addEventListener('abort', () => reject(new Error('aborted'))));
    },
  };
}

function screen(tty: boolean) {
  const stream = Object.assign(
    new Writable({
      write(chunk, _encoding, done) {
        stream.text += String(chunk);
        done();
      },
    }),
    { text: '', isTTY: tty, columns: tty ? 80 : undefined },
  );
  return stream;
}

interface Setup {
  /** Without one, the command connects as it does for real. */
  client?: Partial<SlipwayClient>;
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  stdin?: string | Readable;
  tty?: boolean;
}

/** Starts the command in this process, on streams of its own. */
export function start(argv: string[], { client, env = {}, cwd = '/', stdin = '', tty = false }: Setup = {}) {
  const stdout = screen(tty);
  const stderr = screen(tty);
  const keyboard = Object.assign(new PassThrough(), { isTTY: true });
  const interrupt = new AbortController();
  const connections: unknown[] = [];
  const host = {
    stdin: tty ? keyboard : typeof stdin === 'string' ? Readable.from([Buffer.from(stdin)]) : stdin,
    stdout,
    stderr,
    env,
    cwd,
    version: '1.2.3',
    catchInterrupt: () => interrupt.signal,
  };
  const connect = (_context: unknown, options = {}) => {
    connections.push(options);
    return Promise.resolve(client as SlipwayClient);
  };
  const finished = run(argv, host, client && connect).then((code) => ({
    code,
    stdout: stdout.text,
    stderr: stderr.text,
    connections,
  }));
  return { finished, stdout, stderr, keyboard, interrupt };
}

export function slipway(argv: string[], setup?: Setup) {
  return start(argv, setup).finished;
}
