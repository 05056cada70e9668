import type {
  ArenaReview,
  Battle,
  BattleImport,
  BattleRun,
  Imported,
  ImportOptions,
  Leaderboard,
  Matchup,
  Pause,
  RunRequest,
  Vote,
} from '../domain/arena/api.js';
import type { RowFilter } from '../domain/arena/leaderboard.js';
import type { BattleJudge, Winner } from '../domain/arena/outcomes.js';
import type { ConversationInput } from '../domain/inference/chat.js';
import { queryOf, type Upload } from './connection.js';
import { UploadsClient } from './uploads.js';

export interface LeaderboardFilter extends RowFilter {
  /** Default: people. */
  judge?: BattleJudge;
}

/** The arena's part of `SlipwayClient`. */
export class ArenaClient extends UploadsClient {
  battle(conversation: ConversationInput, { signal }: { signal?: AbortSignal } = {}): Promise<Battle> {
    return this.call('POST', '/api/battles', { body: conversation, signal, timeoutSeconds: 0 });
  }

  /** Safe to repeat. With `unless_voted`, it gives the vote that stands even if that is another. */
  vote(battleId: string, winner: Winner, options: { unless_voted?: boolean } = {}): Promise<Vote> {
    return this.call('POST', `/api/battles/${encodeURIComponent(battleId)}/vote`, { body: { winner, ...options } });
  }

  /** `file` is CSV, JSON Lines or JSON, whole or as a stream. Safe to repeat. */
  importBattles(file: string | Upload, options: Partial<ImportOptions> = {}): Promise<Imported> {
    const headers = { 'content-type': 'application/octet-stream' };
    return this.call('POST', `/api/battles/import?${String(filterQuery(options))}`, {
      upload: file,
      headers,
      timeoutSeconds: 0,
    });
  }

  /** Newest first. */
  async listImports(): Promise<BattleImport[]> {
    return (await this.call<{ imports: BattleImport[] }>('GET', '/api/battles/imports')).imports;
  }

  /** Takes back the battles that it added. Safe to repeat. */
  undoImport(importId: string): Promise<BattleImport> {
    return this.call('POST', `/api/battles/imports/${encodeURIComponent(importId)}/undo`);
  }

  leaderboard(filter: LeaderboardFilter = {}): Promise<Leaderboard> {
    return this.call('GET', `/api/leaderboard?${String(filterQuery(filter))}`, { timeoutSeconds: 0 });
  }

  /** One for people's votes, and one for a model's. */
  async matchups(a: string, b: string): Promise<Matchup[]> {
    return (await this.call<{ matchups: Matchup[] }>('GET', `/api/arena/matchups?${queryOf({ a, b })}`)).matchups;
  }

  startBattleRun(request: RunRequest = {}): Promise<BattleRun> {
    return this.call('POST', '/api/battles/runs', { body: request });
  }

  battleRun(runId: string): Promise<BattleRun> {
    return this.reconnecting(() => this.call('GET', `/api/battles/runs/${encodeURIComponent(runId)}`));
  }

  async listBattleRuns(): Promise<BattleRun[]> {
    return (await this.call<{ runs: BattleRun[] }>('GET', '/api/battles/runs')).runs;
  }

  cancelBattleRun(runId: string): Promise<BattleRun> {
    return this.call('POST', `/api/battles/runs/${encodeURIComponent(runId)}/cancel`);
  }

  /** What would be retired or promoted now. It changes nothing. */
  review(): Promise<ArenaReview> {
    return this.call('GET', '/api/arena/review', { timeoutSeconds: 0 });
  }

  pause({ reason }: { reason?: string } = {}): Promise<{ paused: Pause | null }> {
    return this.call('POST', '/api/pause', { body: { reason } });
  }

  resume(): Promise<{ paused: Pause | null }> {
    return this.call('POST', '/api/resume');
  }
}

export function filterQuery({
  status = [],
  labels = {},
  ...rest
}: LeaderboardFilter & { model_repo?: string; name?: string; q?: string; before?: number }): URLSearchParams {
  const query = new URLSearchParams();
  for (const each of status) query.append('status', each);
  for (const [key, value] of Object.entries(labels)) query.append('label', `${key}=${value}`);
  for (const [key, value] of Object.entries(rest)) if (value !== undefined) query.set(key, String(value));
  return query;
}
