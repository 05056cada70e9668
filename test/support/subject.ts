import type { Client } from '@temporalio/client';
import type { Records } from '../../adapters/records/index.js';
import type { SlipwayClient, Status, SubmissionEvent, SubmissionInput } from '../../client/api.js';
import type { TinyOptions } from '../../jobs/tiny-checkpoint/index.js';
import { makeCheckpoint } from './checkpoints.js';
import type { Hub } from './hub.js';
import { until } from './until.js';

/** A Slipway under test, wherever it runs, and what tests ask of any. */
export abstract class Subject {
  abstract readonly root: string;
  hub!: Hub;
  api!: SlipwayClient;
  url = '';
  temporal!: Client;
  records!: Records;

  protected until = until;
  private seed = 0;

  /** Puts a checkpoint with weights of its own on the Hub. */
  async newRepo(options: TinyOptions = {}) {
    const seed = ++this.seed;
    const repo = `acme/model-${seed}`;
    this.hub.addRepo(repo, await makeCheckpoint(this.root, { seed, ...options }));
    return repo;
  }

  async submit(request: Partial<SubmissionInput> = {}) {
    const model_repo = request.model_repo ?? (await this.newRepo());
    return (await this.api.submit({ ...request, model_repo })).submission_id;
  }

  async deploy(request: Partial<SubmissionInput> = {}) {
    const id = await this.submit(request);
    await this.reaches(id, 'deployed');
    return id;
  }

  reaches(id: string, status: Status, limitMs?: number) {
    const check = async () => {
      const record = await this.api.get(id);
      if (record.status === status) return record;
      if (!['failed', 'cancelled', 'torndown'].includes(record.status)) return undefined;
      throw new Error(`${id} is ${record.status}, not ${status}: ${record.status_reason}`);
    };
    return this.until(`${id} is ${status}`, check, limitMs);
  }

  async tearDownAll() {
    const open = await this.api.list({ status: ['pending', 'deployed', 'inactive'] });
    await Promise.all(
      open.map(({ submission_id }) => this.api.signalAndWait(submission_id, 'teardown', { force: true })),
    );
  }

  async events(id: string): Promise<SubmissionEvent[]> {
    return this.records.events.after(id, 0, 100_000);
  }

  async lines(id: string, pattern: RegExp) {
    return (await this.events(id)).map(({ message }) => message).filter((message) => pattern.test(message));
  }

  logs(id: string, pattern: RegExp, times = 1) {
    return this.until(`${id} logs ${pattern}`, async () => (await this.lines(id, pattern)).length >= times);
  }
}
