import type { Follow } from '../domain/following/api.js';
import type { SubmissionInput } from '../domain/submission/request.js';
import { SubmissionsClient } from './submissions.js';

/** The part of `SlipwayClient` that has the checkpoints of a source submitted as they appear. */
export class FollowingClient extends SubmissionsClient {
  /** `model_repo` is the source, and a folder is one on the worker's disk. A second call replaces the request. */
  followSource(request: SubmissionInput): Promise<Follow> {
    return this.reconnecting(() => this.call('POST', '/api/follows', { body: request }));
  }

  /** Every developer's, oldest first. */
  async listFollows(): Promise<Follow[]> {
    return (await this.call<{ follows: Follow[] }>('GET', '/api/follows')).follows;
  }

  unfollow(followId: string): Promise<Follow> {
    return this.call('POST', `/api/follows/${encodeURIComponent(followId)}/remove`);
  }
}
