import type { ApiKey, KeyChange, KeyHolder, KeyRequest, NewApiKey } from '../domain/access/keys.js';
import type { ReconcilerPlan } from '../domain/reconciler/plan.js';
import type { CapacityReport, HardwareChoice, ServiceStatus } from '../domain/submission/api.js';
import type { Overview } from '../domain/submission/overview.js';
import type { UsageGroup, UsageReport } from '../domain/usage/api.js';
import { queryOf } from './connection.js';
import { RolloutsClient } from './rollouts.js';

export { ApiError, Connection, UnreachableError, type ClientOptions, type Transport } from './connection.js';
export type {
  ArenaReview,
  Battle,
  BattleImport,
  BattleRun,
  Imported,
  ImportOptions,
  Leaderboard,
  LeaderboardRow,
  Matchup,
  RunRequest,
  Vote,
} from '../domain/arena/api.js';
export type { SubmissionChanges } from '../domain/submission/resubmission.js';
export type { LeaderboardFilter } from './arena.js';
export type { ListFilter, SignalOptions, SignalResult } from './submissions.js';
export { hashFolder, type HashedFolder, type LocalFile, type LocalFolder } from './uploads.js';
export type { OpenUpload, UploadList, UploadRecord } from '../domain/upload/api.js';
export type { AliasRequirement, EvaluationRecord, ExampleSet } from '../domain/evaluation/api.js';
export type {
  Comparison,
  ComparisonInput,
  ComparisonRow,
  ComparisonSummary,
  ExamplePage,
} from '../domain/evaluation/comparison.js';
export type { Follow } from '../domain/following/api.js';
export type { AliasMove, Rollback, Target } from '../domain/inference/alias.js';
export type { Finding, Rollout, RolloutInput, RolloutStep } from '../domain/rollout/api.js';
export type { FeedbackRequest } from '../domain/rollout/feedback.js';
export type { UsageGroup, UsageReport, UsageRow } from '../domain/usage/api.js';
export type { ChatInput, ChatReply, ConversationInput } from '../domain/inference/chat.js';
export type { PredictInputs, PredictReply } from '../domain/inference/predict.js';
export type { JudgedReply } from '../domain/safety/record.js';
export type { EventPage, HardwareChoice, LogPage, NamedSubmissions, SignalReceipt } from '../domain/submission/api.js';
export type { ChosenModels } from '../domain/submission/chosen-models.js';
export type { DeletionReceipt } from '../domain/submission/deletion.js';
export type { Overview, OverviewItem } from '../domain/submission/overview.js';
export type { DryRun } from '../domain/submission/dry-run.js';
export type { SubmissionEvent } from '../domain/submission/events.js';
export type { SubmissionRecord } from '../domain/submission/record.js';
export type { SubmissionInput } from '../domain/submission/request.js';
export type { Signal } from '../domain/submission/signals.js';
export type { Status } from '../domain/submission/status.js';
export type { ApiKey, CapacityReport, KeyChange, KeyHolder, KeyRequest, NewApiKey, ReconcilerPlan, ServiceStatus };

/** The whole HTTP API. The calls about the service itself are here, and it inherits the rest, one topic to a class. */
export class SlipwayClient extends RolloutsClient {
  /** A text that differs whenever anything has changed. */
  async revision(): Promise<string> {
    return (await this.call<{ revision: string }>('GET', '/api/changes', { timeoutSeconds: 5 })).revision;
  }

  /** Whose key this is. */
  caller(): Promise<KeyHolder> {
    return this.call('GET', '/api/session');
  }

  /** A path that signs a browser in to the console with this key, once. */
  async signInPath(): Promise<string> {
    return (await this.call<{ path: string }>('POST', '/api/session/links')).path;
  }

  /** What holds each slot, and who waits. */
  capacity(): Promise<CapacityReport> {
    return this.call('GET', '/api/capacity');
  }

  /** The operator's hardware classes, and the quantizations that each takes. */
  async listHardware(): Promise<HardwareChoice[]> {
    return (await this.call<{ hardware: HardwareChoice[] }>('GET', '/api/hardware')).hardware;
  }

  /** What is serving, what is running and what needs attention. */
  overview(limit?: number): Promise<Overview> {
    return this.call('GET', `/api/overview?${queryOf({ limit })}`);
  }

  createKey(request: KeyRequest): Promise<NewApiKey> {
    return this.call('POST', '/api/keys', { body: request });
  }

  async listKeys(): Promise<ApiKey[]> {
    return (await this.call<{ keys: ApiKey[] }>('GET', '/api/keys')).keys;
  }

  /** What is left out stays as it is, and null lifts a limit. */
  updateKey(keyId: string, change: KeyChange): Promise<ApiKey> {
    return this.call('PATCH', `/api/keys/${encodeURIComponent(keyId)}`, { body: change });
  }

  /** `since` and `until` are dates, or spans back from now such as 7d. */
  usage({ by, ...days }: { by?: UsageGroup[]; since?: string; until?: string } = {}): Promise<UsageReport> {
    return this.call('GET', `/api/usage?${queryOf({ by: by?.join(), ...days })}`);
  }

  revokeKey(keyId: string): Promise<ApiKey> {
    return this.call('POST', `/api/keys/${encodeURIComponent(keyId)}/revoke`);
  }

  serviceStatus(): Promise<ServiceStatus> {
    return this.call('GET', '/api/status');
  }

  /** For an admin. It changes nothing. */
  reconcilerPlan(): Promise<ReconcilerPlan> {
    return this.call('GET', '/api/reconciler');
  }
}
