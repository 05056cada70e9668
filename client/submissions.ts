import type {
  EventPage,
  LogPage,
  LogQuery,
  NamedSubmissions,
  Seen,
  ReplyPage,
  SignalReceipt,
  SubmissionPage,
} from '../domain/submission/api.js';
import type { ChosenModels } from '../domain/submission/chosen-models.js';
import type { DeletionReceipt } from '../domain/submission/deletion.js';
import type { DryRun } from '../domain/submission/dry-run.js';
import type { SubmissionRecord } from '../domain/submission/record.js';
import { isSettled } from '../domain/submission/is-settled.js';
import type { SubmissionChanges } from '../domain/submission/resubmission.js';
import type { JudgedReply, ReplyOutcome } from '../domain/safety/record.js';
import type { Signal } from '../domain/submission/signals.js';
import { isOpen, type Status } from '../domain/submission/status.js';
import type { SubmissionInput } from '../domain/submission/request.js';
import { filterQuery } from './arena.js';
import { ModelsClient } from './models.js';

export interface ListFilter {
  status?: Status[];
  model_repo?: string;
  labels?: Record<string, string>;
  /** Default: all. */
  limit?: number;
}

export interface SignalOptions {
  reason?: string;
  /** Deactivate or tear down a model that is in use. */
  force?: boolean;
  /** For `scale`, which needs it. */
  replicas?: number;
  /** From the record that it was decided on. It is refused or dropped if that has changed. */
  seen?: Seen;
}

export interface SignalResult {
  outcome: 'applied' | 'unchanged' | 'dropped';
  message: string;
  submission: SubmissionRecord;
}

const LONG_POLL_SECONDS = 20;
const PAGE_SIZE = 200;

/** The part of `SlipwayClient` that makes, follows and signals submissions. */
export class SubmissionsClient extends ModelsClient {
  /** Calls with one `idempotencyKey` make one submission. */
  submit(request: SubmissionInput, idempotencyKey: string = crypto.randomUUID()): Promise<SubmissionRecord> {
    return this.create('/api/submissions', request, idempotencyKey);
  }

  /** Submits the same request again as the next version, with `changes` merged in. A `null` removes its key. */
  resubmit(
    id: string,
    changes: SubmissionChanges = {},
    idempotencyKey: string = crypto.randomUUID(),
  ): Promise<SubmissionRecord> {
    return this.create(`${submissionPath(id)}/resubmit`, changes, idempotencyKey);
  }

  /** Rejects if `submit` would refuse this request. Unlike `dryRun`, it does not read the model and needs no worker. */
  async check(request: SubmissionInput): Promise<void> {
    await this.reconnecting(() => this.call('POST', '/api/submissions/check', { body: request }));
  }

  /** The whole models in a trainer's output folder or prefix, as the server sees it. */
  checkpoints(model_repo: string): Promise<ChosenModels> {
    return this.call('POST', '/api/submissions/checkpoints', { body: { model_repo }, timeoutSeconds: 0 });
  }

  /** What `submit` would do, without doing it. Rejects with the code `refused` if the model cannot work. */
  dryRun(request: SubmissionInput, signal?: AbortSignal): Promise<DryRun> {
    return this.call('POST', '/api/submissions/dry-run', { body: request, signal, timeoutSeconds: 0 });
  }

  get(id: string): Promise<SubmissionRecord> {
    return this.call('GET', submissionPath(id));
  }

  /** The submissions that an id, an alias, a model's name or a repo stands for. */
  named(name: string): Promise<NamedSubmissions> {
    return this.call('GET', `/api/names?${String(filterQuery({ name }))}`);
  }

  /** Newest first. */
  async list({ status, model_repo, labels, limit = Infinity }: ListFilter = {}): Promise<SubmissionRecord[]> {
    const query = filterQuery({ status, labels, model_repo });

    const found: SubmissionRecord[] = [];
    while (found.length < limit) {
      query.set('limit', String(Math.min(PAGE_SIZE, limit - found.length)));
      const page = await this.call<SubmissionPage>('GET', `/api/submissions?${query.toString()}`);
      found.push(...page.submissions);
      if (page.next === null) break;
      query.set('before', String(page.next));
    }
    return found;
  }

  /** One page of `list`. `q` is text in a submission's id, name, repo, source, base, aliases, labels or developer. */
  page(filter: ListFilter & { q?: string; before?: number }): Promise<SubmissionPage> {
    return this.call('GET', `/api/submissions?${String(filterQuery(filter))}`);
  }

  /** The end of the log, or of the lines in it that hold `q`. */
  log(id: string, query: Partial<LogQuery> = {}): Promise<LogPage> {
    return this.call('GET', `${submissionPath(id)}/log?${String(filterQuery(query))}`);
  }

  /** One page of the log after a cursor. If there is nothing new, the server waits up to `wait` seconds for it. */
  events(id: string, options: { after?: number; wait?: number; signal?: AbortSignal } = {}): Promise<EventPage> {
    const { after = 0, wait = 0, signal } = options;
    const path = `${submissionPath(id)}/events?after=${after}&wait=${wait}`;
    return this.call('GET', path, { signal, timeoutSeconds: wait + 30 });
  }

  /** Pages of the log as it grows, the first at once, until the submission's status is final. */
  async *follow(id: string, options: { after?: number; signal?: AbortSignal } = {}): AsyncGenerator<EventPage, void> {
    const { signal } = options;
    let { after } = options;
    for (let wait = 0; ; wait = LONG_POLL_SECONDS) {
      const page = await this.reconnecting(() => this.events(id, { after, wait, signal }));
      yield page;
      if (!page.more && !isOpen(page.submission.status)) return;
      after = page.cursor;
    }
  }

  /** Waits until the submission is no longer `pending`. */
  async settled(id: string, options: { signal?: AbortSignal } = {}): Promise<SubmissionRecord> {
    for await (const { submission } of this.follow(id, options)) {
      if (submission.status !== 'pending') return submission;
    }
    return this.get(id);
  }

  /** Waits until the submission is not `pending`, and is neither being profiled nor scored. */
  async measured(id: string, options: { signal?: AbortSignal } = {}): Promise<SubmissionRecord> {
    for await (const { submission } of this.follow(id, options)) {
      if (isSettled(submission)) return submission;
    }
    return this.get(id);
  }

  /** The judged replies of the newest scoring, and who judged them. */
  async replies(id: string, { outcome }: { outcome?: ReplyOutcome } = {}): Promise<Omit<ReplyPage, 'next'>> {
    const query = new URLSearchParams(outcome ? { outcome } : {});
    const replies: JudgedReply[] = [];
    for (;;) {
      const page = await this.call<ReplyPage>('GET', `${submissionPath(id)}/replies?${query.toString()}`);
      replies.push(...page.replies);
      if (page.next === null) return { judge: page.judge, replies };
      query.set('after', String(page.next));
    }
  }

  /** Sends a signal, and returns before it takes effect. */
  signal(id: string, signal: Signal, options: SignalOptions = {}): Promise<SignalReceipt> {
    return this.call('POST', `${submissionPath(id)}/${signal}`, {
      body: { reason: options.reason, force: options.force, replicas: options.replicas, seen: options.seen },
    });
  }

  /** Sends a signal and waits until the workflow has acted on it. A redeploy is then `pending`. */
  async signalAndWait(id: string, signal: Signal, options: SignalOptions = {}): Promise<SignalResult> {
    const receipt = await this.signal(id, signal, options);
    if (receipt.outcome === 'unchanged') return { ...receipt, outcome: 'unchanged' };

    for await (const { events } of this.follow(id, { after: receipt.cursor })) {
      const answer = events.find((event) => 'request_id' in event && event.request_id === receipt.request_id);
      if (!answer) continue;
      const outcome = answer.type === 'signal' ? answer.outcome : 'applied';
      return { outcome, message: answer.message, submission: await this.reconnecting(() => this.get(id)) };
    }
    // The run ended before the signal's turn, so the server now answers for it.
    return this.signalAndWait(id, signal, options);
  }

  /** Deletes an ended submission, with all that is stored about it. Safe to repeat. */
  delete(id: string): Promise<DeletionReceipt> {
    return this.call('DELETE', submissionPath(id), { timeoutSeconds: 0 });
  }

  /** Resolves once it is awake. */
  wake(id: string): Promise<SubmissionRecord> {
    return this.call('POST', `${submissionPath(id)}/wake`, { timeoutSeconds: 0 });
  }

  pin(id: string): Promise<SubmissionRecord> {
    return this.call('POST', `${submissionPath(id)}/pin`);
  }

  unpin(id: string): Promise<SubmissionRecord> {
    return this.call('POST', `${submissionPath(id)}/unpin`);
  }

  private create(path: string, body: unknown, idempotencyKey: string): Promise<SubmissionRecord> {
    return this.reconnecting(() => this.call('POST', path, { body, headers: { 'idempotency-key': idempotencyKey } }));
  }
}

function submissionPath(id: string): string {
  return `/api/submissions/${encodeURIComponent(id)}`;
}
